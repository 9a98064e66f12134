# scripts/fuzz links these with libFuzzer. Other builds only compile them, so that they keep up.
foreach(reader log pickle trace)
  if(VRAMTRACE_FUZZ)
    add_executable(${reader}_fuzzer ${reader}_fuzzer.cc)
    target_link_options(${reader}_fuzzer PRIVATE ${VRAMTRACE_FUZZ})
    set_target_properties(${reader}_fuzzer PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fuzzers")
  else()
    add_library(${reader}_fuzzer OBJECT ${reader}_fuzzer.cc)
  endif()
  target_link_libraries(${reader}_fuzzer PRIVATE tools_diagnose tools_import tools_render)
endforeach()
