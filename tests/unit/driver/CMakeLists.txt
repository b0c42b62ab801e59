add_executable(driver_child child/main.cpp)
set_target_properties(driver_child PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
target_link_libraries(driver_child PRIVATE driver)

gpuyard_unit_test(driver USES driver sim shim nlohmann_json::nlohmann_json)
set_source_files_properties(nvidia_header_test.cpp recorded_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(driver_test driver_child simulated_driver gpuyard-workload)
target_compile_definitions(driver_test PRIVATE
  GPUYARD_DRIVER_CHILD="$<TARGET_FILE:driver_child>"
  GPUYARD_RECORDED_RUNS="${PROJECT_SOURCE_DIR}/tests/hardware/recorded"
  GPUYARD_WORKLOAD="$<TARGET_FILE:gpuyard-workload>")

# GPUYARD_NVML_INCLUDE names the folder of NVIDIA's nvml.h, or the prefix of a CUDA toolkit or conda environment.
find_path(nvml_header_folder nvml.h NO_CACHE
  HINTS ${GPUYARD_NVML_INCLUDE} ENV GPUYARD_NVML_INCLUDE
  PATHS ENV CUDA_HOME /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
if(nvml_header_folder)
  target_include_directories(driver_test SYSTEM PRIVATE ${nvml_header_folder})
  set_source_files_properties(nvidia_header_test.cpp PROPERTIES COMPILE_DEFINITIONS GPUYARD_NVML_HEADER)
elseif(GPUYARD_NVML_INCLUDE OR NOT "$ENV{GPUYARD_NVML_INCLUDE}" STREQUAL "")
  message(FATAL_ERROR "There is no nvml.h where GPUYARD_NVML_INCLUDE points")
endif()
