gpuyard_part(history USES insight)
target_include_directories(history SYSTEM PRIVATE ${SQLITE_INCLUDE_DIR})
target_link_libraries(history PRIVATE ${SQLITE_LIBRARY} ${CMAKE_DL_LIBS})
