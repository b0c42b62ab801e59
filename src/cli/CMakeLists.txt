gpuyard_part(cli USES api formats logs insight probe APART arguments.cpp)
target_link_libraries(cli PRIVATE CLI11::CLI11)
