gpuyard_part(genv USES cli)
