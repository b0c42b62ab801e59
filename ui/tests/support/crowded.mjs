// Made-up answers of a cluster view whose names are as long as those of a real site.
import { answer } from "./browser.mjs";

export const NODES = ["gpu-a100-rack12-node017", "gpu-h100-rack03-node102"];
const USERS = ["alexandra.konstantinopoulou", "svc_mlplatform_batch"];
const PARTITION = "gpu-a100-80gb-preemptible";
const NAME = "finetune_llama3_70b_instruct_lora_r64_lr2e-5_bs128_seed1337";
const TITLE = "The GPU waits for the training loop’s own code";
const MODELS = ["NVIDIA A100-SXM4-80GB", "NVIDIA H100 80GB HBM3", "NVIDIA RTX 6000 Ada Generation"];

/** `model` is a real job that has ended. The last two jobs are environments that have the same id on two nodes. */
export function crowdedJobs(model) {
  const gpu = { ...model.gpus[0], mean_utilization_percent: 100, peak_memory_bytes: 78.6 * 2 ** 30 };
  const job = (changes, i) => {
    const whole = {
      ...model,
      kind: "slurm",
      id: String(48213907 + i),
      cluster: "hpc",
      name: NAME,
      user: USERS[i % 2],
      partition: PARTITION,
      nodes: [NODES[i % 2]],
      elapsed_seconds: 86_000,
      cpu: { ...model.cpu, mean_cores: 98.7, allocated_cores: 1024 },
      memory: { ...model.memory, peak_bytes: 987 * 2 ** 30 },
      findings: [{ ...model.findings[0], code: "cpu-bound", severity: "warning", title: TITLE }],
      ...changes,
    };
    const eight = (node) =>
      Array.from({ length: 8 }, (_, index) => ({ ...gpu, node, index, card_figures: i === 0, shared: i === 0 }));
    return { ...whole, gpus: whole.nodes.flatMap(eight) };
  };
  return [
    { nodes: [...NODES, "gpu-h100-rack03-node103"], state: "out-of-memory", outcome: "killed by the kernel for RAM" },
    { array: { job_id: 48213900, task_id: 1023 }, state: "node-failure", outcome: null },
    { name: "eval", state: "succeeded", findings: [] },
    ...NODES.map((node) => ({ kind: "environment", id: "e17", name: "python", cluster: node, nodes: [node] })),
  ].map(job);
}

export async function crowdedRoutes(daemon, model) {
  const [machine, list, waste] = await Promise.all(["node", "nodes", "waste"].map(daemon.api));
  const jobs = crowdedJobs(model);
  const time = {
    ...waste.total,
    ...{ allocated_gpu_hours: 98765.4, used_gpu_hours: 45678.9, idle_gpu_hours: 41234.5, unmeasured_gpu_hours: 11852 },
    ...{ failed_gpu_hours: 12345.6, core_hours: 1234567.8, cost: 246913.5, co2_kg: 12345.67, jobs: 123456 },
    gpu_models: MODELS.map((name) => ({ name, gpu_hours: 1 })),
  };
  const named = jobs.map(({ id, cluster, kind, array, name, user, start }) => ({
    id,
    cluster,
    kind,
    array,
    name,
    user,
    start,
  }));
  const wasted = {
    ...waste,
    total: time,
    currency: "EUR",
    groups: USERS.map((name) => ({ ...time, name })),
    causes: [{ code: "cpu-bound", title: TITLE, jobs: 12345, gpu_hours: 23456.7 }],
    worst_jobs: named.map((job) => ({ ...job, ...time, running: true, cause: "cpu-bound" })),
    idle_now: named.map((job) => ({ ...job, idle_gpus: 16, held_gpus: 24, idle_seconds: 86_000, simulated: true })),
  };
  const ofPath = (route) => {
    const { pathname, searchParams } = new URL(route.request().url());
    const cluster = searchParams.get("cluster") ?? "hpc";
    return answer(jobs.find((job) => pathname.endsWith(`/${job.id}`) && job.cluster === cluster))(route);
  };
  const listed = (route) => {
    const user = new URL(route.request().url()).searchParams.get("user");
    return answer({ jobs: jobs.filter((job) => job.user === (user ?? job.user)), next: null })(route);
  };
  return [
    [/\/nodes$/, answer({ ...list, is_view: true, nodes: NODES.map((node) => ({ ...list.nodes[0], node })) })],
    [/\/node\?/, answer({ ...machine, node: NODES[0] })],
    [/\/owners/, answer({ owners: USERS.map((user) => ({ user, partition: PARTITION })) })],
    [/\/api\/v1\/jobs\?/, listed],
    [/\/api\/v1\/jobs\/\w+(\?|$)/, ofPath],
    [/\/series/, answer({ expired: true, step_seconds: null, nodes: [], phases: [] })],
    [/\/api\/v1\/waste/, answer(wasted)],
  ];
}
