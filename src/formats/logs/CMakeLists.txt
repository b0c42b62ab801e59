gpuyard_part(logs HOT USES model)
