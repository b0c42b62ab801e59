// What follows from a job's fields, for both pages.
import { link, param } from "../app/address";
import type { ArrayTask, GpuIdentity, Job, JobAddress, JobEvent, JobGpu } from "./types";

export const epoch = (time: string) => Date.parse(time) / 1000;

export const isSimulated = (job: Job) => job.gpus.some((gpu) => gpu.simulated);

/** Known to have ended without success. */
export const hasFailed = ({ state }: Job) => !["waiting", "running", "succeeded", "ended"].includes(state);

export const stateWord = (state: string) => state.replaceAll("-", " ");

/** A task of an array is `4_1`, as Slurm names it. */
export function shownId({ id, array }: { id: string; array?: ArrayTask | null }): string {
  return array ? `${array.job_id}_${array.task_id}` : id;
}

export const isSeenInPart = (job: Job) => (job.node_count ?? 0) > job.nodes.length;

export const hasCardFigures = (gpus: JobGpu[]) => gpus.some((gpu) => gpu.card_figures);

export const hasIntruders = (gpus: JobGpu[]) => gpus.some((gpu) => gpu.contended_seconds > 0);

/** The different reasons for which GPUs have no load. */
export const whyNotMeasured = (gpus: JobGpu[]) =>
  [...new Set(gpus.flatMap((gpu) => gpu.not_measured ?? []))].join("; ");

/** Other events only remark on the readings. */
export const isFault = ({ kind }: JobEvent) => ["xid", "gpu-fault", "oom"].includes(kind);

/** Unique even where ids are reused. */
export const jobKey = (job: Job) => `${job.cluster ?? ""}/${job.id}/${job.start}`;

export function jobPageLink({ id, at, cluster }: JobAddress): string {
  return link(`job/${encodeURIComponent(id)}`, { at, cluster, theme: param("theme") });
}

type NamedJob = Pick<Job, "id" | "cluster" | "start">;

/** Ids repeat between clusters, and within one once Slurm's or a node's begin again. So the start pins the job. */
export function addressOf({ id, cluster, start }: NamedJob): JobAddress {
  return { id, at: String(epoch(start)), cluster: cluster ?? undefined };
}

export const jobLink = (job: NamedJob) => jobPageLink(addressOf(job));

/** "2", or "2.1" for a MIG instance. */
export function gpuNumber(gpu: GpuIdentity): string {
  if (gpu.index === null) return gpu.uuid ?? "?";
  return gpu.mig_instance === null ? `${gpu.index}` : `${gpu.index}.${gpu.mig_instance}`;
}

export const gpuLabel = (gpu: GpuIdentity) => `GPU ${gpuNumber(gpu)}`;

/** Tells a job's GPUs apart: "2", or "g1:2" if it has several nodes. */
export const gpuKey = (job: Job, gpu: JobGpu) => (job.nodes.length > 1 ? `${gpu.node ?? ""}:` : "") + gpuNumber(gpu);

export const jobGpuLabel = (job: Job, gpu: JobGpu) => `GPU ${gpuKey(job, gpu)}`;
