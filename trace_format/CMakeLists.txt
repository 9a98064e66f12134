set(generated "${CMAKE_CURRENT_BINARY_DIR}/trace.pb.cc" "${CMAKE_CURRENT_BINARY_DIR}/trace.pb.h")
add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc "-I${PROJECT_SOURCE_DIR}" "--cpp_out=${PROJECT_BINARY_DIR}"
          "${CMAKE_CURRENT_SOURCE_DIR}/trace.proto"
  DEPENDS trace.proto)
add_custom_target(trace_proto DEPENDS ${generated})

# What the recorder links: no protobuf library, no Abseil.
add_library(trace_writer STATIC
  batch_encoder.cc definitions.cc disk_budget.cc draft.cc file.cc landmarks.cc layout.cc ledger.cc
  live_set.cc notice.cc overview.cc retention.cc secrets.cc storage.cc tail.cc writer.cc)
add_dependencies(trace_writer trace_proto)
target_include_directories(trace_writer PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(trace_writer SYSTEM PUBLIC
  "${PROJECT_BINARY_DIR}" ${Protobuf_INCLUDE_DIRS} "${PROTOZERO_INCLUDE_DIR}")
target_link_libraries(trace_writer PUBLIC tsl::robin_map "${ZSTD_LIBRARY}")

add_library(trace_reader STATIC
  batch_decoder.cc catalog.cc finish.cc follower.cc heading.cc input_file.cc reader.cc ${generated})
target_link_libraries(trace_reader PUBLIC trace_writer protobuf::libprotobuf-lite abseil)
