add_library(
  lumat_core MODULE
  binding/arguments.cpp
  binding/call.cpp
  binding/collector.cpp
  binding/constructors.cpp
  binding/files.cpp
  binding/forms.cpp
  binding/matrix_methods.cpp
  binding/module.cpp
  binding/operations.cpp
  binding/operators.cpp
  binding/runtime.cpp
  binding/session.cpp
  binding/stats.cpp
  cuda_library.cpp
  device.cpp
  io/idx.cpp
  matrix.cpp
  ops/along_rows.cpp
  ops/checks.cpp
  ops/copy.cpp
  ops/create.cpp
  ops/elementwise.cpp
  ops/indices.cpp
  ops/normalize.cpp
  ops/order.cpp
  ops/product.cpp
  ops/rearrange.cpp
  ops/reduce.cpp
  pool.cpp
  print.cpp
)
set_target_properties(lumat_core PROPERTIES OUTPUT_NAME core PREFIX "")
target_include_directories(lumat_core SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIR})
# The Lua API comes from the program that loads the module.
target_link_libraries(lumat_core PRIVATE lumat_cpu ZLIB::ZLIB ${CMAKE_DL_LIBS})
set_property(SOURCE cuda_library.cpp PROPERTY COMPILE_DEFINITIONS
                                              LUMAT_CUDA_CHOICE="${LUMAT_CUDA_CHOICE}")
set_property(SOURCE binding/module.cpp PROPERTY COMPILE_DEFINITIONS
                                                LUMAT_VERSION="${PROJECT_VERSION}")
install(TARGETS lumat_core DESTINATION ${LUMAT_LIB_DIR}/lumat)
