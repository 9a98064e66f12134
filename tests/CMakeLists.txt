add_subdirectory(fake_gpu)
add_subdirectory(fuzz)
add_subdirectory(programs)
add_subdirectory(report)

find_package(GTest REQUIRED)
add_executable(unit_tests
  preload/own_share_test.cc
  preload/process_list_test.cc
  preload/stopwatch_test.cc
  tools/broadcast_test.cc
  tools/causes_test.cc
  tools/failures_test.cc
  tools/free_chunks_test.cc
  tools/oom_killer_test.cc
  tools/pins_test.cc
  tools/sites_test.cc
  tools/words_test.cc
  trace_format/batch_decoder_test.cc
  trace_format/retention_test.cc
  trace_format/row_encoder_test.cc
  trace_format/secrets_test.cc
  trace_format/shortage_test.cc
  trace_format/trace_test.cc)
target_link_libraries(unit_tests PRIVATE analysis recorder_rules GTest::gtest_main)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST)

add_executable(recorder_tests preload/recorder_test.cc)
target_link_libraries(recorder_tests PRIVATE recorder trace_reader fake_driver GTest::gtest_main)
gtest_discover_tests(recorder_tests DISCOVERY_MODE PRE_TEST)
