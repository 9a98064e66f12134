cmake_minimum_required(VERSION 4.4)
project(vramtrace VERSION 0.6.0 LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "vramtrace needs GCC 16 or later, and this is ${CMAKE_CXX_COMPILER_VERSION}.")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and scanning would read each file twice.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(VRAMTRACE_BUILD_TESTS "Build the tests" ON)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_compile_options(-Wall -Wextra -Wshadow -ffunction-sections -fdata-sections)
add_compile_options(-Wno-cpp)  # Debian's Abseil includes <ciso646>.
add_compile_definitions(VRAMTRACE_VERSION="${PROJECT_VERSION}")
add_link_options(LINKER:--build-id)  # Not every GCC adds one.
# conda-forge's static C++ library would add 20 MB of debug information.
add_link_options($<$<CONFIG:Release>:LINKER:--strip-debug>)

add_subdirectory(trace_format)
add_subdirectory(preload)
add_subdirectory(tools)
add_subdirectory(simulator)

include(cmake/OldGlibc.cmake)
include(cmake/Install.cmake)

if(VRAMTRACE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/UnityBuild.cmake)
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  include(cmake/PrecompiledHeaders.cmake)
endif()
