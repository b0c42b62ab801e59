gpuyard_part(driver USES nvml probe)
