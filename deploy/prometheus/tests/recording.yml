rule_files:
  - ../rules/recording.yml

evaluation_interval: 1m

tests:
  - name: two jobs share a card, and a third has one that it gives back
    interval: 1m
    input_series:
      - series: gpuyard_job_gpu_busy_seconds_total{job_id="1", user="ada", uuid="a"}
        values: 0+30x12
      - series: gpuyard_job_gpu_sampled_seconds_total{job_id="1", user="ada", uuid="a"}
        values: 0+60x12
      - series: gpuyard_job_gpu_allocated{job_id="1", user="ada", uuid="a"}
        values: 1x12
      - series: gpuyard_job_gpu_busy_seconds_total{job_id="2", user="ada", uuid="a"}
        values: 0+15x12
      - series: gpuyard_job_gpu_sampled_seconds_total{job_id="2", user="ada", uuid="a"}
        values: 0+60x12
      - series: gpuyard_job_gpu_allocated{job_id="2", user="ada", uuid="a"}
        values: 1x12
      - series: gpuyard_job_gpu_busy_seconds_total{job_id="3", user="ada", uuid="b"}
        values: 0x12
      - series: gpuyard_job_gpu_sampled_seconds_total{job_id="3", user="ada", uuid="b"}
        values: 0+60x8 480x3
      - series: gpuyard_job_gpu_allocated{job_id="3", user="ada", uuid="b"}
        values: 1x8 0x3
    promql_expr_test:
      - eval_time: 6m
        expr: job_gpu:gpuyard_utilization:ratio_rate5m
        exp_samples:
          - labels: job_gpu:gpuyard_utilization:ratio_rate5m{job_id="1", user="ada", uuid="a"}
            value: 0.5
          - labels: job_gpu:gpuyard_utilization:ratio_rate5m{job_id="2", user="ada", uuid="a"}
            value: 0.25
          - labels: job_gpu:gpuyard_utilization:ratio_rate5m{job_id="3", user="ada", uuid="b"}
            value: 0
      - eval_time: 10m
        expr: job_gpu:gpuyard_utilization:ratio_rate5m
        exp_samples:
          - labels: job_gpu:gpuyard_utilization:ratio_rate5m{job_id="1", user="ada", uuid="a"}
            value: 0.5
          - labels: job_gpu:gpuyard_utilization:ratio_rate5m{job_id="2", user="ada", uuid="a"}
            value: 0.25
      - eval_time: 6m
        expr: user:gpuyard_allocated_gpus:count
        exp_samples:
          - labels: user:gpuyard_allocated_gpus:count{user="ada"}
            value: 2
      - eval_time: 10m
        expr: user:gpuyard_allocated_gpus:count
        exp_samples:
          - labels: user:gpuyard_allocated_gpus:count{user="ada"}
            value: 1
      - eval_time: 6m
        expr: user:gpuyard_busy_gpus:sum
        exp_samples:
          - labels: user:gpuyard_busy_gpus:sum{user="ada"}
            value: 0.75

  - name: CPU load is a share of the allocation, right from the start and until the end
    interval: 1m
    input_series:
      - series: gpuyard_job_cpu_seconds_total{job_id="1"}
        values: 0+120x8 960x3
      - series: gpuyard_job_elapsed_seconds_total{job_id="1"}
        values: 0+60x8 480x3
      - series: gpuyard_job_cpu_allocated_cores{job_id="1"}
        values: 8x12
      - series: gpuyard_job_running{job_id="1"}
        values: 1x8 0x3
    promql_expr_test:
      - eval_time: 1m
        expr: job_node:gpuyard_cpu_utilization:ratio_rate5m
        exp_samples:
          - labels: job_node:gpuyard_cpu_utilization:ratio_rate5m{job_id="1"}
            value: 0.25
      - eval_time: 10m
        expr: job_node:gpuyard_cpu_utilization:ratio_rate5m
        exp_samples: []

  - name: a node counts its cards and not their MIG instances
    interval: 1m
    input_series:
      - series: gpuyard_build_info{node="g1"}
        values: 1
      - series: gpuyard_build_info{node="c1"}
        values: 1
      - series: gpuyard_gpu_info{node="g1", uuid="a"}
        values: 1
      - series: gpuyard_gpu_info{node="g1", uuid="m", parent_uuid="a"}
        values: 1
    promql_expr_test:
      - eval_time: 1m
        expr: node:gpuyard_gpus:count
        exp_samples:
          - labels: node:gpuyard_gpus:count{node="g1"}
            value: 1
          - labels: node:gpuyard_gpus:count{node="c1"}
            value: 0

  - name: a user is not credited with a card's load that has an intruder's in it
    interval: 1m
    input_series:
      - series: gpuyard_job_gpu_busy_seconds_total{job_id="1", user="ada"}
        values: 0+15x10
      - series: gpuyard_job_gpu_sampled_seconds_total{job_id="1", user="ada"}
        values: 0+60x10
      - series: gpuyard_job_gpu_contended_seconds_total{job_id="1", user="ada"}
        values: 0+60x10
      - series: gpuyard_job_gpu_busy_seconds_total{job_id="2", user="ada"}
        values: 0+60x10
      - series: gpuyard_job_gpu_sampled_seconds_total{job_id="2", user="ada"}
        values: 0+60x10
      - series: gpuyard_job_gpu_contended_seconds_total{job_id="2", user="ada"}
        values: 0+60x10
      - series: gpuyard_job_gpu_card_figures_seconds_total{job_id="2", user="ada"}
        values: 0+60x10
    promql_expr_test:
      - eval_time: 10m
        expr: user:gpuyard_busy_gpus:sum
        exp_samples:
          - labels: user:gpuyard_busy_gpus:sum{user="ada"}
            value: 0.25
