gpuyard_part(jobs HOT USES model)
