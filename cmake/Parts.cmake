# Not for the release build, since clang-tidy cannot read what g++ has precompiled.
if(GPUYARD_SANITIZE)
  add_compile_options(-fPIC)  # Programs too, so that one precompiled header fits all.
  file(CONFIGURE OUTPUT standard_headers.cpp CONTENT "")
  add_library(standard_headers OBJECT ${CMAKE_BINARY_DIR}/standard_headers.cpp)
  target_precompile_headers(standard_headers PRIVATE <algorithm> <chrono> <deque> <fmt/core.h> <functional> <map> <memory>
                            <optional> <random> <ranges> <set> <span> <string> <thread> <unordered_map> <variant> <vector>)
endif()

# Most of a file's compile and lint time goes into standard headers, so a folder's files are compiled together.
# Their private names must therefore differ.
function(gpuyard_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  if(GPUYARD_SANITIZE)
    target_precompile_headers(${target} REUSE_FROM standard_headers)
  endif()
endfunction()

# gpuyard_part(NAME [HOT] [USES target...] [WITH folder...] [APART file...]): the sources of this folder and of those in WITH,
# as the static library NAME.
# APART are the files that hold a heavy library, and are compiled alone.
# A part is optimised for size unless it has HOT loops, since most of the daemon's memory is the program's own pages.
function(gpuyard_part name)
  cmake_parse_arguments(PART "HOT" "" "USES;WITH;APART" ${ARGN})
  list(TRANSFORM PART_WITH APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${PART_WITH})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${PART_USES})
  gpuyard_compile_together(${name})
  if(NOT PART_HOT)
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-Os>)
  endif()
  set_source_files_properties(${PART_APART} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# gpuyard_unit_test(FOLDER [USES target...]): the tests in tests/unit/FOLDER, as the program FOLDER_test.
function(gpuyard_unit_test folder)
  cmake_parse_arguments(TEST "" "" USES ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  set_target_properties(${folder}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  target_include_directories(${folder}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
  # Optimising test code doubles its build time and finds nothing.
  target_compile_options(${folder}_test PRIVATE -O0 -U_FORTIFY_SOURCE)
  target_link_libraries(${folder}_test PRIVATE ${TEST_USES} GTest::gmock GTest::gtest_main)
  gpuyard_compile_together(${folder}_test)
  gtest_discover_tests(${folder}_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS unit TIMEOUT 120)
  add_dependencies(unit_tests ${folder}_test)
endfunction()
