# Hides the GPUs from CUDA programs until they are booked, so that nobody lands on GPU 0 by forgetting to.
# Copy it to /etc/fish/conf.d/. An environment, a Slurm job and a choice of the user's own are left as they are.
if not set -q CUDA_VISIBLE_DEVICES; and test -z "$GPUYARD_JOB_ID$SLURM_JOB_ID"
    set -gx CUDA_VISIBLE_DEVICES ''
    set -gx OLLAMA_VULKAN 0
    if status is-interactive
        echo "GPUs here are hidden until you book them: 'gpuyard run -- COMMAND', or 'gpuyard activate --gpus 1'." >&2
    end
end
