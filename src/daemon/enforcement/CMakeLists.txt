gpuyard_part(enforcement USES probe share)
