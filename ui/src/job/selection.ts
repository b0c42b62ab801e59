// The part of a job that its page is narrowed to.
import { useMemo } from "preact/hooks";
import { gpuKey } from "../api/jobs";
import type { Job, JobGpu } from "../api/types";
import { useParam } from "../app/address";

/** With more GPUs than this in view, on several nodes, each node stands for its GPUs. */
const MOST_LISTED = 16;

export interface Selection {
  /** Absent: all of them. */
  node?: string;
  gpu?: JobGpu;
  /** Those to choose from: the node's, or all. */
  offered: JobGpu[];
  byNode: boolean;
}

export const gpusOn = (job: Job, node: string) => job.gpus.filter((gpu) => (gpu.node ?? "") === node);

export function useSelection(job: Job): Selection {
  const [wantedNode, wantedGpu] = [useParam("node"), useParam("gpu")];
  return useMemo(() => {
    const several = job.nodes.length > 1;
    const gpu = job.gpus.find((each) => gpuKey(job, each) === wantedGpu || each.uuid === wantedGpu);
    const node = several ? job.nodes.find((each) => each === (gpu?.node ?? wantedNode)) : undefined;
    const offered = node === undefined ? job.gpus : gpusOn(job, node);
    return { node, gpu, offered, byNode: several && node === undefined && offered.length > MOST_LISTED };
  }, [job, wantedNode, wantedGpu]);
}
