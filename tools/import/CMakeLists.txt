find_library(RE2_LIBRARY libre2.a REQUIRED)

add_library(importers STATIC
  input_kind.cc
  snapshot/device_events.cc
  snapshot/import.cc
  snapshot/pickle.cc
  snapshot/rewind.cc
  snapshot/settings.cc
  snapshot/snapshot.cc
  snapshot/stacks.cc)
target_link_libraries(importers PUBLIC analysis PRIVATE "${RE2_LIBRARY}" nlohmann_json::nlohmann_json)
target_include_directories(importers SYSTEM PRIVATE "${UTFCPP_INCLUDE_DIR}")
