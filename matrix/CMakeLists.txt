file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
add_library(lumat_core MODULE ${sources})
set_target_properties(lumat_core PROPERTIES OUTPUT_NAME core PREFIX "")
target_include_directories(lumat_core SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIR} ${CSV_INCLUDE_DIR}
                                                     ${ZIP_INCLUDE_DIR})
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
