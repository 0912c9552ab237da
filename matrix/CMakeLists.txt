add_library(
  lumat_core MODULE
  binding/arguments.cpp
  binding/call.cpp
  binding/collector.cpp
  binding/constructors.cpp
  binding/cuda_kernel.cpp
  binding/foreign_memory.cpp
  binding/forms.cpp
  binding/fused.cpp
  binding/loading.cpp
  binding/matrix_methods.cpp
  binding/module.cpp
  binding/operations.cpp
  binding/operators.cpp
  binding/recording.cpp
  binding/runtime.cpp
  binding/saving.cpp
  binding/session.cpp
  binding/stats.cpp
  binding/training.cpp
  cuda_library.cpp
  device.cpp
  io/csv.cpp
  io/csv_delimiter.cpp
  io/csv_header.cpp
  io/csv_layout.cpp
  io/csv_records.cpp
  io/csv_sample.cpp
  io/format.cpp
  io/idx.cpp
  io/input_file.cpp
  io/kaldi_archive.cpp
  io/kaldi_object.cpp
  io/npy.cpp
  io/output_file.cpp
  io/safetensors.cpp
  io/stats_file.cpp
  io/stored.cpp
  matrix.cpp
  ops/along_rows.cpp
  ops/checks.cpp
  ops/copy.cpp
  ops/create.cpp
  ops/elementwise.cpp
  ops/fused.cpp
  ops/indices.cpp
  ops/normalize.cpp
  ops/order.cpp
  ops/product.cpp
  ops/rearrange.cpp
  ops/reduce.cpp
  ops/training.cpp
  pool.cpp
  print.cpp
  program_builder.cpp
)
set_target_properties(lumat_core PROPERTIES OUTPUT_NAME core PREFIX "")
target_include_directories(lumat_core SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIR} ${CSV_INCLUDE_DIR})
# An operation on a small matrix is mostly calls into Lua, and this saves each a jump.
target_compile_options(lumat_core PRIVATE -fno-plt)
# The Lua API comes from the program that loads the module.
target_link_libraries(lumat_core PRIVATE lumat_cpu ZLIB::ZLIB nlohmann_json::nlohmann_json
                                         ${CSV_LIBRARY} ${CMAKE_DL_LIBS})
set_property(SOURCE cuda_library.cpp PROPERTY COMPILE_DEFINITIONS
                                              LUMAT_CUDA_CHOICE="${LUMAT_CUDA_CHOICE}")
set_property(SOURCE binding/module.cpp PROPERTY COMPILE_DEFINITIONS
                                                LUMAT_VERSION="${PROJECT_VERSION}")
if(LUMAT_SANITIZE)
  # The parsers face bytes that anyone may have written, so they get every check but that of
  # virtual calls, which needs a free file descriptor and reports a false fault without one.
  get_target_property(parsers lumat_core SOURCES)
  list(FILTER parsers INCLUDE REGEX ^io/)
  set_property(SOURCE ${parsers} PROPERTY COMPILE_OPTIONS -fsanitize=undefined -fno-sanitize=vptr
                                          -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
endif()
install(TARGETS lumat_core DESTINATION ${LUMAT_LIB_DIR}/lumat)
