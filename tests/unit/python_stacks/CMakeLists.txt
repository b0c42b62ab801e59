gpuyard_unit_test(python_stacks USES python_stacks)

# For tests/e2e/test_python_reader.py.
add_executable(python_dump dump/main.cpp)
set_target_properties(python_dump PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
target_link_libraries(python_dump PRIVATE python_stacks)
