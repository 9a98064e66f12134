set(generated "${CMAKE_CURRENT_BINARY_DIR}/trace.pb.cc" "${CMAKE_CURRENT_BINARY_DIR}/trace.pb.h")
add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc "-I${PROJECT_SOURCE_DIR}" "--cpp_out=${PROJECT_BINARY_DIR}"
          "${CMAKE_CURRENT_SOURCE_DIR}/trace.proto"
  DEPENDS trace.proto)
add_custom_target(trace_proto DEPENDS ${generated})

# What the recorder links: no protobuf library, no Abseil.
file(GLOB writer_sources CONFIGURE_DEPENDS *.cc write/*.cc)
add_library(trace_writer STATIC ${writer_sources})
add_dependencies(trace_writer trace_proto)
target_include_directories(trace_writer PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(trace_writer SYSTEM PUBLIC
  "${PROJECT_BINARY_DIR}" ${Protobuf_INCLUDE_DIRS} "${PROTOZERO_INCLUDE_DIR}")
target_link_libraries(trace_writer PUBLIC tsl::robin_map "${ZSTD_LIBRARY}")

file(GLOB reader_sources CONFIGURE_DEPENDS read/*.cc)
add_library(trace_reader STATIC ${reader_sources} ${generated})
target_link_libraries(trace_reader PUBLIC trace_writer protobuf::libprotobuf-lite abseil)
