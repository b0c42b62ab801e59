gpuyard_part(metrics HOT USES insight)
