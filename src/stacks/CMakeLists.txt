gpuyard_part(stacks USES probe python_stacks)
