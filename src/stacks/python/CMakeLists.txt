gpuyard_part(python_stacks HOT USES base)
