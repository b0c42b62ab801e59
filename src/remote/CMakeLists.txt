gpuyard_part(remote USES api formats share)
