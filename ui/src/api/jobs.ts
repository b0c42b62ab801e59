// What follows from a job's fields, for both pages.
import { pageLink } from "../app/links";
import type { ArrayTask, GpuIdentity, Job, JobAddress, JobEvent, JobGpu } from "./types";

export const epoch = (time: string) => Date.parse(time) / 1000;

export const isSimulated = (job: Job) => job.gpus.some((gpu) => gpu.simulated);

/** Known to have ended without success. */
export const hasFailed = ({ state }: Pick<Job, "state">) =>
  !["waiting", "running", "succeeded", "ended"].includes(state);

export const stateWord = (state: string) => state.replaceAll("-", " ");

/** A task of a Slurm array is `4_1`, as Slurm names it. A submitted task has no name but its id, such as `e17_4`. */
export function shownId({ id, array }: { id: string; array?: ArrayTask | null }): string {
  return array && !id.startsWith("e") ? `${array.job_id}_${array.task_id}` : id;
}

/** Whether this stands for all tasks of a submitted array. */
export const isArray = (job: Job) => job.task_states !== undefined;

/** Otherwise the job's `start` and `elapsed_seconds` are not those of a run. */
export function hasStarted(job: Job): boolean {
  if (job.array_summary) return job.array_summary.tasks > 0;
  // A list does not say whether an array's cancelled tasks had started.
  if (job.task_states) return job.task_states.some(({ state }) => state !== "waiting" && state !== "cancelled");
  return job.state !== "waiting" && !job.never_started;
}

/** Whether the job has GPUs, figures and series of its own. */
export const hasFigures = (job: Job) => hasStarted(job) && !isArray(job);

export const isSeenInPart = (job: Job) => job.nodes.length > 0 && (job.node_count ?? 0) > job.nodes.length;

export const hasCardFigures = (gpus: JobGpu[]) => gpus.some((gpu) => gpu.card_figures);

export const hasIntruders = (gpus: JobGpu[]) => gpus.some((gpu) => gpu.contended_seconds > 0);

/** The different reasons for which GPUs have no load. */
export const whyNotMeasured = (gpus: JobGpu[]) =>
  [...new Set(gpus.flatMap((gpu) => gpu.not_measured ?? []))].join("; ");

/** Other events only remark on the readings. */
export const isFault = ({ kind }: JobEvent) => ["xid", "gpu-fault", "oom"].includes(kind);

/** "g1", or "g1 +3" for a job on four nodes. */
export const placeOf = ({ nodes }: Job) =>
  nodes.length > 1 ? `${nodes[0] ?? ""} +${nodes.length - 1}` : (nodes[0] ?? null);

/** Unique even where ids are reused. */
export const jobKey = (job: Job) => `${job.cluster ?? ""}/${job.id}/${job.start}`;

export function jobPageLink({ id, at, cluster }: JobAddress): string {
  return pageLink(`job/${encodeURIComponent(id)}`, { at, cluster });
}

type NamedJob = Pick<Job, "id" | "cluster" | "start">;

/** Ids repeat between clusters, and within one once Slurm's or a node's begin again. So the start pins the job. */
export function addressOf({ id, cluster, start }: NamedJob): JobAddress {
  return { id, at: String(epoch(start)), cluster: cluster ?? undefined };
}

export const jobLink = (job: NamedJob) => jobPageLink(addressOf(job));

/** The page of `id` in the cluster of `job`. It names no start, which a waiting job or an array has yet to settle. */
export const unpinnedLink = (job: Job, id: string) => jobPageLink({ id, cluster: job.cluster ?? undefined });

/** "2", or "2.1" for a MIG instance. */
export function gpuNumber(gpu: GpuIdentity): string {
  if (gpu.index === null) return gpu.uuid ?? "?";
  return gpu.mig_instance === null ? `${gpu.index}` : `${gpu.index}.${gpu.mig_instance}`;
}

export const gpuLabel = (gpu: GpuIdentity) => `GPU ${gpuNumber(gpu)}`;

/** Tells a job's GPUs apart: "2", or "g1:2" if it has several nodes. */
export const gpuKey = (job: Job, gpu: JobGpu) => (job.nodes.length > 1 ? `${gpu.node ?? ""}:` : "") + gpuNumber(gpu);

export const jobGpuLabel = (job: Job, gpu: JobGpu) => `GPU ${gpuKey(job, gpu)}`;
