gpuyard_part(model HOT USES base)
