# Apart from the rest, so that unit tests can link them without the hooks.
add_library(recorder_rules STATIC device/own_share.cc device/process_list.cc)
target_include_directories(recorder_rules PUBLIC "${PROJECT_SOURCE_DIR}")

add_library(recorder OBJECT
  core/driver_queries.cc
  core/lock_scope.cc
  core/marks.cc
  core/modules.cc
  core/no_fork.cc
  core/control_client.cc
  core/process_info.cc
  python/api.cc
  core/read_file.cc
  core/recorder.cc
  core/recording.cc
  core/settings.cc
  device_sampling.cc
  metadata.cc
  core/unmapped_segments.cc
  device/nvml.cc
  device/sampler.cc
  hooks/arrays.cc
  hooks/children.cc
  hooks/contexts.cc
  hooks/driver_layer.cc
  hooks/graph_memory.cc
  hooks/queries.cc
  hooks/plain_memory.cc
  hooks/interposers.cc
  hooks/stream_ordered.cc
  hooks/virtual_memory.cc
  pools/bfc_adapter.cc
  pools/bfc_binary.cc
  pools/cupy_adapter.cc
  pools/discovery.cc
  pools/hidden_symbols.cc
  core/package_version.cc
  pools/patch.cc
  pools/pjrt.cc
  pools/rmm_adapter.cc
  pools/tensorflow_exports.cc
  pools/torch_adapter.cc
  pools/torch_autograd.cc
  pools/torch_binary.cc
  pools/torch_exports.cc
  stacks/capture.cc
  python/jupyter_hook.cc
  stacks/python_runtime.cc
  stacks/source_lines.cc
  stacks/stack_table.cc
  ../cupti/matching.cc
  ../cupti/session.cc)
target_link_libraries(recorder PUBLIC recorder_rules trace_writer cuda_headers ${CMAKE_DL_LIBS})
target_include_directories(recorder SYSTEM PRIVATE "${UTFCPP_INCLUDE_DIR}")
# A preloaded library's thread-locals exist from the start, so they need no lookup.
target_compile_options(recorder PUBLIC -ftls-model=initial-exec)
target_link_options(recorder INTERFACE LINKER:--wrap=dl_iterate_phdr)  # See core/no_fork.cc.

# A test can link all of the recorder but the loader's hooks.
add_library(vramtrace_preload SHARED dlsym.cc)
target_link_libraries(vramtrace_preload PRIVATE recorder)
target_link_options(vramtrace_preload PRIVATE
  -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  "LINKER:--gc-sections,-z,defs,-z,nodelete")
set_target_properties(vramtrace_preload PROPERTIES
  OUTPUT_NAME vramtrace
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
