# Each of these is compiled as one file, in under half the time. So names in anonymous namespaces
# must differ within a folder. Clang's analyzer looks into such a file only under this prefix.
function(build_as_one)
  set_target_properties(${ARGV} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 UNITY_BUILD_FILENAME_PREFIX UnifiedSource)
endfunction()

build_as_one(${tools_libraries} ${recorder_libraries} trace_format trace_format_write trace_format_read)
if(VRAMTRACE_BUILD_TESTS)
  build_as_one(unit_tests recorder_tests)
endif()

# The linter leaves out protobuf's code.
set_source_files_properties("${PROJECT_BINARY_DIR}/trace_format/trace.pb.cc"
  TARGET_DIRECTORY trace_format_read PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
