gpuyard_part(sim USES base nvml_abi)

file(GLOB library_sources CONFIGURE_DEPENDS library/*.cpp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
add_library(simulated_driver SHARED ${library_sources})
gpuyard_compile_together(simulated_driver)
target_link_libraries(simulated_driver PRIVATE sim ${CMAKE_DL_LIBS})
# Calls between its own functions must not go through the symbol table, from which it withdraws entries.
target_link_options(simulated_driver PRIVATE -Wl,--version-script=${exports},-Bsymbolic,-z,separate-code)
set_target_properties(simulated_driver PROPERTIES
  OUTPUT_NAME nvidia-ml
  SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/gpuyard
  LINK_DEPENDS ${exports})

set(stream_exports ${CMAKE_CURRENT_SOURCE_DIR}/stream/exports.map)
add_library(simulated_stream SHARED stream/stream.cpp)
gpuyard_compile_together(simulated_stream)
target_link_libraries(simulated_stream PRIVATE sim)
target_link_options(simulated_stream PRIVATE -Wl,--version-script=${stream_exports})
set_target_properties(simulated_stream PROPERTIES
  OUTPUT_NAME gpuyard-stream
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/gpuyard
  LINK_DEPENDS ${stream_exports})

file(GLOB workload_sources CONFIGURE_DEPENDS workload/*.cpp)
add_executable(gpuyard-workload ${workload_sources})
gpuyard_compile_together(gpuyard-workload)
target_link_libraries(gpuyard-workload PRIVATE sim CLI11::CLI11)

# Not in bin, where it could shadow the real one.
file(GLOB smi_sources CONFIGURE_DEPENDS smi/*.cpp)
add_executable(simulated_smi ${smi_sources})
gpuyard_compile_together(simulated_smi)
target_link_libraries(simulated_smi PRIVATE sim ${CMAKE_DL_LIBS})
add_dependencies(simulated_smi simulated_driver)
set_target_properties(simulated_smi PROPERTIES
  OUTPUT_NAME nvidia-smi
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/gpuyard)
