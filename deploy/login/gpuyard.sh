# shellcheck shell=sh
# Hides the GPUs from CUDA programs until they are booked, so that nobody lands on GPU 0 by forgetting to.
# Copy it to /etc/profile.d/. An environment, a Slurm job and a choice of the user's own are left as they are.
if [ -z "${CUDA_VISIBLE_DEVICES+set}${GPUYARD_JOB_ID-}${SLURM_JOB_ID-}" ]; then
  export CUDA_VISIBLE_DEVICES='' OLLAMA_VULKAN=0
  case $- in
    *i*) echo "GPUs here are hidden until you book them: 'gpuyard run -- COMMAND', or 'gpuyard activate --gpus 1'." >&2 ;;
  esac
fi
