add_executable(long_job EXCLUDE_FROM_ALL long_job.cpp)
set_target_properties(long_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
target_link_libraries(long_job PRIVATE history insight)

add_executable(lab_week EXCLUDE_FROM_ALL lab_week.cpp)
set_target_properties(lab_week PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
target_link_libraries(lab_week PRIVATE share)
