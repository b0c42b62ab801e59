gpuyard_part(containers USES genv shim)
