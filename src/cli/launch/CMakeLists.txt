gpuyard_part(launch USES remote_commands)
target_link_libraries(launch PRIVATE util)
