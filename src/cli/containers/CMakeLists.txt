gpuyard_part(containers USES shell shim)
