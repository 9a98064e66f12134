set(CMAKE_CXX_VISIBILITY_PRESET default)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fake_gpu")
include_directories("${PROJECT_SOURCE_DIR}")
# As in the real libraries, their calls to themselves cannot be interposed.
add_link_options(LINKER:-Bsymbolic)

# Shared, because the driver and NVML must use one slot of the card between them.
add_library(fake_card SHARED card.cc)

# The CUDA version of each revision of each driver function, for the resolver.
file(READ "${CUDA_INCLUDE_DIR}/cudaTypedefs.h" typedefs)
string(REGEX MATCHALL "PFN_cu[A-Za-z0-9]+_v[0-9]+\\)" revisions "${typedefs}")
list(REMOVE_DUPLICATES revisions)
list(TRANSFORM revisions REPLACE "PFN_(.+)_v([0-9]+)\\)" "{\"\\1\", \\2},\n")
string(JOIN "" revisions ${revisions})
file(CONFIGURE OUTPUT driver_revisions.inc CONTENT "${revisions}")

add_library(fake_driver SHARED
  driver/addresses.cc
  driver/arrays.cc
  driver/blocks.cc
  driver/capture.cc
  driver/contexts.cc
  driver/copies.cc
  driver/devices.cc
  driver/errors.cc
  driver/graph_nodes.cc
  driver/graphs.cc
  driver/ipc.cc
  driver/kernels.cc
  driver/memory.cc
  driver/per_thread.cc
  driver/pinned.cc
  driver/pointers.cc
  driver/pools.cc
  driver/resolver.cc
  driver/streams.cc
  driver/virtual_memory.cc)
target_include_directories(fake_driver PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(fake_driver PRIVATE cuda_headers fake_card ${CMAKE_DL_LIBS})
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(fake_nvml SHARED nvml.cc)
target_link_libraries(fake_nvml PRIVATE cuda_headers fake_card)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)

# Preloaded, because the wheels' RPATH beats LD_LIBRARY_PATH. Its unversioned symbols stand in for
# every major release.
add_library(fake_runtime SHARED
  redirect/image.cc
  redirect/redirect.cc
  redirect/static_runtime.cc
  runtime/cublas.cc
  runtime/cudnn.cc
  runtime/device_file.cc
  runtime/devices.cc
  runtime/driver.cc
  runtime/errors.cc
  runtime/kernels.cc
  runtime/memory.cc
  runtime/properties.cc
  runtime/streams.cc)
target_link_libraries(fake_runtime PRIVATE cuda_headers ${CMAKE_DL_LIBS})
# Under this name its frames read as the runtime's.
set_target_properties(fake_runtime PROPERTIES OUTPUT_NAME cudart_fake)

set(CUDA12_INCLUDE_DIRS "" CACHE STRING "CUDA 12 headers, so that the fake GPU carries CUDA 12 wheels")
if(CUDA12_INCLUDE_DIRS)
  add_library(fake_runtime_12 OBJECT runtime/properties.cc)
  target_include_directories(fake_runtime_12 SYSTEM PRIVATE ${CUDA12_INCLUDE_DIRS})
  target_link_libraries(fake_runtime PRIVATE fake_runtime_12)
endif()

# In a folder of its own, so that only a test that asks for it finds it.
add_library(fake_cupti SHARED cupti/activity.cc cupti/buffers.cc cupti/session.cc)
target_link_libraries(fake_cupti PRIVATE cuda_headers fake_driver)
target_link_options(fake_cupti PRIVATE LINKER:-z,nodelete)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cupti")

add_custom_target(fake_gpu DEPENDS fake_cupti fake_driver fake_nvml fake_runtime)
