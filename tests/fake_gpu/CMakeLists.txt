set(CMAKE_CXX_VISIBILITY_PRESET default)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fake_gpu")
include_directories("${PROJECT_SOURCE_DIR}")
# As in the real libraries, their calls to themselves cannot be interposed.
add_link_options(LINKER:-Bsymbolic)

add_library(fake_driver SHARED card.cc driver.cc driver_memory.cc)
target_link_libraries(fake_driver PRIVATE cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(fake_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(fake_nvml SHARED nvml.cc)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)

# Preloaded, because the wheels' RPATH beats LD_LIBRARY_PATH. Its unversioned symbols stand in for
# every major release.
add_library(fake_runtime SHARED cublas.cc cudnn.cc runtime.cc runtime_properties.cc runtime_work.cc)
target_link_libraries(fake_runtime PRIVATE cuda_headers ${CMAKE_DL_LIBS})

set(CUDA12_INCLUDE_DIRS "" CACHE STRING "CUDA 12 headers, so that the fake GPU carries CUDA 12 wheels")
if(CUDA12_INCLUDE_DIRS)
  add_library(fake_runtime_12 OBJECT runtime_properties.cc)
  target_include_directories(fake_runtime_12 SYSTEM PRIVATE ${CUDA12_INCLUDE_DIRS})
  target_link_libraries(fake_runtime PRIVATE fake_runtime_12)
endif()

add_custom_target(fake_gpu DEPENDS fake_driver fake_nvml fake_runtime)
