gpuyard_part(daemon USES node)
