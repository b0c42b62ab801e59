gpuyard_part(shim USES api)
