# Everything is header-only or static, so the binaries run on a node that has none of it.

set(Protobuf_USE_STATIC_LIBS ON)
find_package(Protobuf REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tsl-robin-map REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8/unchecked.h PATH_SUFFIXES utf8cpp REQUIRED)
find_library(ZSTD_LIBRARY libzstd.a REQUIRED)

# Debian's CMake package for Abseil names only the shared libraries.
find_package(PkgConfig REQUIRED)
pkg_check_modules(ABSEIL REQUIRED
  absl_btree absl_flat_hash_map absl_statusor absl_str_format absl_strings absl_time)
list(FILTER ABSEIL_STATIC_LIBRARIES INCLUDE REGEX "^absl_")
list(TRANSFORM ABSEIL_STATIC_LIBRARIES REPLACE "(.+)" "-l:lib\\1.a")
add_library(abseil INTERFACE)
target_link_libraries(abseil INTERFACE -Wl,--start-group ${ABSEIL_STATIC_LIBRARIES} -Wl,--end-group)

add_library(elfutils INTERFACE)
foreach(name dw elf z lzma bz2)
  find_library(${name}_LIBRARY lib${name}.a REQUIRED)
  target_link_libraries(elfutils INTERFACE "${${name}_LIBRARY}")
endforeach()
target_link_libraries(elfutils INTERFACE "${ZSTD_LIBRARY}")

# Headers only: nothing that we ship links CUDA.
find_path(CUDA_INCLUDE_DIR cudaTypedefs.h
  HINTS "${CUDAToolkit_ROOT}" ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES include REQUIRED)
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE "${CUDA_INCLUDE_DIR}")
