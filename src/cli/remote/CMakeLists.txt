gpuyard_part(remote_commands USES remote shell top metrics)
