gpuyard_part(launch USES remote_commands)
target_link_libraries(launch PRIVATE util)
# `remote` dispatches to these commands, and they use its Pool.
target_link_libraries(remote_commands PUBLIC launch)
