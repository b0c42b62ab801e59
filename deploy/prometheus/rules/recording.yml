# Means divide by the seconds that gpuyard counted, so they do not sag at a job's start and end, or across a gap.
groups:
  - name: gpuyard-recording
    rules:
      - record: job_gpu:gpuyard_utilization:ratio_rate5m
        expr: |
          rate(gpuyard_job_gpu_busy_seconds_total[5m]) / (rate(gpuyard_job_gpu_sampled_seconds_total[5m]) > 0)
          unless gpuyard_job_gpu_allocated == 0

      - record: job_node:gpuyard_cpu_utilization:ratio_rate5m
        expr: |
          rate(gpuyard_job_cpu_seconds_total[5m]) / (rate(gpuyard_job_elapsed_seconds_total[5m]) > 0)
            / gpuyard_job_cpu_allocated_cores
          unless gpuyard_job_running == 0

      # A card that several of a user's jobs share counts once.
      - record: user:gpuyard_allocated_gpus:count
        expr: |
          count by (cluster, partition, user) (
            group by (cluster, partition, user, uuid) (gpuyard_job_gpu_allocated == 1)
          )

      # A whole card's load that has an intruder's in it is not the user's work.
      - record: user:gpuyard_busy_gpus:sum
        expr: |
          sum by (cluster, partition, user) (
            job_gpu:gpuyard_utilization:ratio_rate5m
            unless (
              rate(gpuyard_job_gpu_card_figures_seconds_total[5m]) > 0
              and rate(gpuyard_job_gpu_contended_seconds_total[5m]) > 0
            )
          )

      # Cards, not MIG instances. 0 for a node that answers and has none.
      - record: node:gpuyard_gpus:count
        expr: count by (node) (gpuyard_gpu_info{parent_uuid=""}) or 0 * count by (node) (gpuyard_build_info)
