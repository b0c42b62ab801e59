gpuyard_part(node USES exporter share WITH booking enforcement environments host slurm)
