add_executable(synthetic_job synthetic_job.cc)
target_link_libraries(synthetic_job PRIVATE trace_format_write)
set_target_properties(synthetic_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/programs")
