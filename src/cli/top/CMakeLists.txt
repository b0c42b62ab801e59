gpuyard_part(top USES cli)
