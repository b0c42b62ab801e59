add_executable(long_job EXCLUDE_FROM_ALL long_job.cpp)
set_target_properties(long_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
target_link_libraries(long_job PRIVATE history insight)
