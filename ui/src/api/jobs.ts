// What follows from a job's fields, for both pages.
import { link, param } from "../app/address";
import type { GpuIdentity, Job, JobAddress, JobEvent, JobGpu } from "./types";

export const epoch = (time: string) => Date.parse(time) / 1000;

export const isSimulated = (job: Job) => job.gpus.some((gpu) => gpu.simulated);

/** Other events only remark on the readings. */
export const isFault = ({ kind }: JobEvent) => ["xid", "gpu-fault", "oom"].includes(kind);

/** Unique even where ids are reused. */
export const jobKey = (job: Job) => `${job.cluster ?? ""}/${job.id}/${job.start}`;

export function jobPageLink({ id, at, cluster }: JobAddress): string {
  return link(`job/${encodeURIComponent(id)}`, { at, cluster, theme: param("theme") });
}

type NamedJob = Pick<Job, "id" | "cluster" | "kind" | "start">;

/** Ids repeat between clusters. Within one, only an environment's is never reused; any other job is pinned by its start. */
export function addressOf({ id, cluster, kind, start }: NamedJob): JobAddress {
  return { id, at: kind === "environment" ? undefined : String(epoch(start)), cluster: cluster ?? undefined };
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
