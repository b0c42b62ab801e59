gpuyard_part(service USES server)
