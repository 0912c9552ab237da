# A host links LuaJIT alone. lumat is a module that its scripts require.
find_library(LUAJIT_LIBRARY luajit-5.1 REQUIRED)
add_executable(embed host.cpp)
target_include_directories(embed SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIR})
target_link_libraries(embed PRIVATE ${LUAJIT_LIBRARY})
