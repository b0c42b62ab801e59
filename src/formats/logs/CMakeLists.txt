gpuyard_part(logs USES model)
