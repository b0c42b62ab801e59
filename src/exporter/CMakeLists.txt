gpuyard_part(exporter USES driver jobs metrics service)
