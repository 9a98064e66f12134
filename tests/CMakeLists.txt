add_subdirectory(fuzz)
add_subdirectory(programs)
add_subdirectory(tools/report)

find_package(GTest REQUIRED)
file(GLOB_RECURSE unit_test_sources CONFIGURE_DEPENDS *_test.cc)
list(FILTER unit_test_sources EXCLUDE REGEX "/recorder_test.cc$")
add_executable(unit_tests ${unit_test_sources})
target_link_libraries(unit_tests PRIVATE analysis recorder_rules GTest::gtest_main)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST)

add_executable(recorder_tests preload/recorder_test.cc)
target_link_libraries(recorder_tests PRIVATE recorder trace_reader fake_driver GTest::gtest_main)
gtest_discover_tests(recorder_tests DISCOVERY_MODE PRE_TEST)
