add_library(lumat_json STATIC json.cpp lua_values.cpp)
target_include_directories(lumat_json SYSTEM PUBLIC ${LUAJIT_INCLUDE_DIR})
target_link_libraries(lumat_json PRIVATE nlohmann_json::nlohmann_json)

add_library(lumat_json_module MODULE module.cpp)
set_target_properties(lumat_json_module PROPERTIES OUTPUT_NAME native_json PREFIX "")
target_link_libraries(lumat_json_module PRIVATE lumat_json)
install(TARGETS lumat_json_module DESTINATION ${LUMAT_LIB_DIR}/lumat)
