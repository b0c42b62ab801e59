gpuyard_part(view USES metrics prometheus service)
