gpuyard_part(probe HOT USES model)
