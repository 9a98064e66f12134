set(output "${PROJECT_BINARY_DIR}/programs")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${output}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${output}")
set(CMAKE_CXX_VISIBILITY_PRESET default)
# They take whichever libcuda.so.1 the loader finds, fake or real.
set(CMAKE_SKIP_BUILD_RPATH ON)
include_directories("${PROJECT_SOURCE_DIR}")

foreach(program churn driver_program)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE cuda_headers fake_driver ${CMAKE_DL_LIBS})
endforeach()

foreach(library changed_torch limiter network_folder)
  add_library(${library} SHARED ${library}.cc)
  target_link_libraries(${library} PRIVATE cuda_headers ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(changed_torch PRIVATE fake_driver)

# nvcc's default, the static runtime, needs a real driver. The shared one runs on the fake GPU.
set(toolkit "${CUDA_INCLUDE_DIR}/..")
find_program(NVCC nvcc HINTS "${toolkit}/bin" REQUIRED)
find_library(CUDART NAMES libcudart.so.13 cudart HINTS "${toolkit}" PATH_SUFFIXES lib lib64 REQUIRED)
cmake_path(GET CUDART PARENT_PATH cudart_folder)
set(compile "${NVCC}" "${CMAKE_CURRENT_SOURCE_DIR}/cuda_program.cu" "-L${cudart_folder}")
add_custom_command(
  OUTPUT "${output}/cuda_program_static" "${output}/cuda_program_shared"
  COMMAND ${compile} -o "${output}/cuda_program_static"
  COMMAND ${compile} -o "${output}/cuda_program_shared" -cudart none
          -Xlinker "${CUDART},-rpath,${cudart_folder}"
  DEPENDS cuda_program.cu)
add_custom_target(cuda_program ALL DEPENDS "${output}/cuda_program_static")
