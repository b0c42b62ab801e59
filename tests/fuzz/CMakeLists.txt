file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# Outside `all`, since only clang can link it. Every build describes it to clang-tidy.
add_executable(fuzz_parsers EXCLUDE_FROM_ALL ${sources})
gpuyard_compile_together(fuzz_parsers)
set_target_properties(fuzz_parsers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
target_link_libraries(fuzz_parsers PRIVATE launch history prometheus python_stacks shim web)
target_include_directories(fuzz_parsers PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
