find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_path(PCRE2_INCLUDE_DIR pcre2.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(lumat_text MODULE ${sources})
set_target_properties(lumat_text PROPERTIES OUTPUT_NAME text PREFIX "")
target_include_directories(lumat_text SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIR} ${PCRE2_INCLUDE_DIR}
                                                     ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(lumat_text PRIVATE nlohmann_json::nlohmann_json ${PCRE2_LIBRARY}
                                         ${UTF8PROC_LIBRARY})
if(LUMAT_SANITIZE)
  target_compile_definitions(lumat_text PRIVATE _GLIBCXX_ASSERTIONS)
endif()
install(TARGETS lumat_text DESTINATION ${LUMAT_LIB_DIR}/lumat)
