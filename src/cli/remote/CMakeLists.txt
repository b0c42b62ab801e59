gpuyard_part(remote_commands USES remote genv top metrics)
