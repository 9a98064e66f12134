# Apart from the rest, so that unit tests can link them without the hooks.
add_library(recorder_rules STATIC device/own_share.cc device/process_list.cc)
target_include_directories(recorder_rules PUBLIC "${PROJECT_SOURCE_DIR}")

add_library(recorder OBJECT
  driver_queries.cc
  lock_scope.cc
  marks.cc
  modules.cc
  no_fork.cc
  notices.cc
  process_info.cc
  python_api.cc
  read_file.cc
  recorder.cc
  recording.cc
  settings.cc
  stocktaking.cc
  surroundings.cc
  unmapped_segments.cc
  device/nvml.cc
  device/sampler.cc
  hooks/arrays.cc
  hooks/children.cc
  hooks/contexts.cc
  hooks/driver_layer.cc
  hooks/graph_memory.cc
  hooks/habits.cc
  hooks/plain_memory.cc
  hooks/routes.cc
  hooks/stream_ordered.cc
  hooks/virtual_memory.cc
  pools/bfc_adapter.cc
  pools/bfc_binary.cc
  pools/cupy_adapter.cc
  pools/discovery.cc
  pools/hidden_symbols.cc
  pools/package_version.cc
  pools/patch.cc
  pools/pjrt.cc
  pools/rmm_adapter.cc
  pools/tensorflow_exports.cc
  pools/torch_adapter.cc
  pools/torch_autograd.cc
  pools/torch_binary.cc
  pools/torch_exports.cc
  stacks/capture.cc
  stacks/cells.cc
  stacks/python_runtime.cc
  stacks/source_lines.cc
  stacks/stack_table.cc
  ../cupti/matching.cc
  ../cupti/session.cc)
target_link_libraries(recorder PUBLIC recorder_rules trace_writer cuda_headers ${CMAKE_DL_LIBS})
target_include_directories(recorder SYSTEM PRIVATE "${UTFCPP_INCLUDE_DIR}")
# A preloaded library's thread-locals exist from the start, so they need no lookup.
target_compile_options(recorder PUBLIC -ftls-model=initial-exec)
target_link_options(recorder INTERFACE LINKER:--wrap=dl_iterate_phdr)  # See no_fork.cc.

# A test can link all of the recorder but the loader's hooks.
add_library(vramtrace_preload SHARED hooks/dlsym.cc)
target_link_libraries(vramtrace_preload PRIVATE recorder)
target_link_options(vramtrace_preload PRIVATE
  -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  "LINKER:--gc-sections,-z,defs,-z,nodelete")
set_target_properties(vramtrace_preload PROPERTIES
  OUTPUT_NAME vramtrace
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
