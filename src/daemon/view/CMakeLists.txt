gpuyard_part(view USES daemon prometheus)
