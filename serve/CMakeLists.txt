add_library(lumat_serve MODULE job.cpp module.cpp queue.cpp sockets.cpp thread.cpp)
set_target_properties(lumat_serve PROPERTIES OUTPUT_NAME native_serve PREFIX ""
                                             UNITY_BUILD ${LUMAT_UNITY})
target_include_directories(lumat_serve SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIR})
target_link_libraries(lumat_serve PRIVATE ${CMAKE_DL_LIBS})
install(TARGETS lumat_serve DESTINATION ${LUMAT_LIB_DIR}/lumat)
