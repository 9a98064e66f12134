find_library(RE2_LIBRARY libre2.a REQUIRED)

add_library(importers STATIC
  ../render/log_json.cc
  ../render/log_reasons.cc
  ../render/log_text.cc
  input_kind.cc
  log/address_map.cc
  log/answer.cc
  log/evidence.cc
  log/formats/bfc.cc
  log/formats/cuda.cc
  log/formats/cupy.cc
  log/formats/host.cc
  log/formats/llamacpp.cc
  log/formats/nccl.cc
  log/formats/nvidia_smi.cc
  log/formats/onnxruntime.cc
  log/formats/python.cc
  log/formats/pytorch.cc
  log/formats/rmm.cc
  log/formats/vllm.cc
  log/json_text.cc
  log/lines.cc
  log/log_reader.cc
  log/matcher.cc
  log/prefixes.cc
  log/rule.cc
  log/speaker.cc
  snapshot/device_events.cc
  snapshot/import.cc
  snapshot/pickle.cc
  snapshot/rewind.cc
  snapshot/settings.cc
  snapshot/snapshot.cc
  snapshot/stacks.cc)
target_link_libraries(importers PUBLIC analysis PRIVATE "${RE2_LIBRARY}" nlohmann_json::nlohmann_json)
target_include_directories(importers SYSTEM PRIVATE "${UTFCPP_INCLUDE_DIR}")
