gpuyard_part(node USES exporter share stacks WITH booking enforcement environments host slurm stacks submissions wall)
