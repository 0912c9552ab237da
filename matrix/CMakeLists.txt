file(GLOB_RECURSE io_sources CONFIGURE_DEPENDS io/*.cpp)
add_library(lumat_io OBJECT ${io_sources})
target_include_directories(lumat_io SYSTEM PUBLIC ${CSV_INCLUDE_DIR} ${ZIP_INCLUDE_DIR})
target_link_libraries(lumat_io PUBLIC ZLIB::ZLIB nlohmann_json::nlohmann_json ${CSV_LIBRARY}
                                      ${CMAKE_DL_LIBS})
if(LUMAT_SANITIZE)
  # The parsers face bytes that anyone may have written, so they get every check but that of
  # virtual calls, which needs a free file descriptor and reports a false fault without one.
  target_compile_options(lumat_io PRIVATE -fsanitize=undefined -fno-sanitize=vptr
                                          -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
endif()

file(GLOB matrix_sources CONFIGURE_DEPENDS *.cpp ops/*.cpp ops/*/*.cpp)
file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS binding/*.cpp)
add_library(lumat_core MODULE ${matrix_sources} ${binding_sources})
set_target_properties(lumat_core PROPERTIES OUTPUT_NAME core PREFIX "")
target_include_directories(lumat_core SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIR})
# An operation on a small matrix is mostly calls into Lua, and this saves each a jump.
target_compile_options(lumat_core PRIVATE -fno-plt)
# The Lua API comes from the program that loads the module.
target_link_libraries(lumat_core PRIVATE lumat_cpu lumat_io)
set_property(SOURCE cuda_library.cpp PROPERTY COMPILE_DEFINITIONS
                                              LUMAT_CUDA_CHOICE="${LUMAT_CUDA_CHOICE}")
set_property(SOURCE binding/module.cpp PROPERTY COMPILE_DEFINITIONS
                                                LUMAT_VERSION="${PROJECT_VERSION}")
install(TARGETS lumat_core DESTINATION ${LUMAT_LIB_DIR}/lumat)

# Most of the time for these small files goes into their headers, so each group is compiled as one.
# Names in unnamed namespaces must therefore differ within a group.
set_target_properties(lumat_io lumat_core PROPERTIES UNITY_BUILD ${LUMAT_UNITY}
                                                     UNITY_BUILD_MODE GROUP)
foreach(group io matrix binding)
  set_source_files_properties(${${group}_sources} PROPERTIES UNITY_GROUP ${group})
endforeach()
