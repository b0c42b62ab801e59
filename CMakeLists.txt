cmake_minimum_required(VERSION 3.22)
project(gpuyard VERSION 0.2.0 LANGUAGES CXX)

option(GPUYARD_TESTS "Build the tests" OFF)
set(GPUYARD_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")

set(GPUYARD_LICENCES "" CACHE PATH "For a package: the folder with the licences of what is linked in")

include(cmake/Toolchain.cmake)
include(cmake/Libraries.cmake)
include(cmake/Parts.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)

if(GPUYARD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
