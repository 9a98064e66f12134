# Apart from the rest, so that unit tests can link it without the hooks.
add_library(secrets STATIC stacks/secrets.cc)
target_include_directories(secrets PUBLIC "${PROJECT_SOURCE_DIR}")

add_library(vramtrace_preload SHARED
  driver_queries.cc
  modules.cc
  process_info.cc
  read_file.cc
  recorder.cc
  recording.cc
  settings.cc
  surroundings.cc
  hooks/dlsym.cc
  hooks/driver_layer.cc
  hooks/routes.cc
  hooks/virtual_memory.cc
  pools/hidden_symbols.cc
  pools/torch_adapter.cc
  pools/torch_binary.cc
  pools/torch_exports.cc
  stacks/python_runtime.cc
  stacks/source_lines.cc
  stacks/stack_table.cc)
target_link_libraries(vramtrace_preload PRIVATE secrets trace_writer cuda_headers ${CMAKE_DL_LIBS})
target_include_directories(vramtrace_preload SYSTEM PRIVATE "${UTFCPP_INCLUDE_DIR}")

# A preloaded library's thread-locals exist from the start, so they need no lookup.
target_compile_options(vramtrace_preload PRIVATE -ftls-model=initial-exec)
target_link_options(vramtrace_preload PRIVATE
  -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  "LINKER:--gc-sections,-z,defs,-z,nodelete")
set_target_properties(vramtrace_preload PROPERTIES
  OUTPUT_NAME vramtrace
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
