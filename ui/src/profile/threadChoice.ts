// Whose stacks a flame graph shows: the main threads' or the workers', of all ranks or of one.
import { useMemo } from "preact/hooks";
import { jobGpuLabel } from "../api/jobs";
import type { Job, Profile, StackSample } from "../api/types";
import { useParam } from "../app/address";

export interface ThreadChoice {
  hasWorkers: boolean;
  /** The options of a menu. */
  ranks: { value: string; label: string }[];
  workers: boolean;
  /** Absent: all of them. */
  rank?: string;
  includes: (sample: StackSample) => boolean;
}

/** As the address has it. Without a rank, a process is known by the place of its GPU. */
function rankOf({ rank, gpu }: StackSample): string | undefined {
  if (rank !== undefined) return String(rank);
  return gpu === undefined ? undefined : `gpu${gpu}`;
}

function rankLabel(job: Job, { rank, gpu: place }: StackSample): string {
  const gpu = place === undefined ? undefined : job.gpus[place];
  return [rank !== undefined && `Rank ${rank}`, gpu && jobGpuLabel(job, gpu)].filter(Boolean).join(", ");
}

function offeredBy(profile: Profile) {
  const samples = profile.slices.flatMap((slice) => slice.samples);
  const examples = new Map<string, StackSample>();
  for (const sample of samples) {
    const rank = rankOf(sample);
    // A process has its rank before it has a GPU.
    if (rank !== undefined && examples.get(rank)?.gpu === undefined) examples.set(rank, sample);
  }
  return { hasWorkers: samples.some(({ worker }) => worker), examples };
}

export function useThreadChoice(job: Job, profile: Profile): ThreadChoice {
  const [wantedThreads, wantedRank] = [useParam("threads"), useParam("rank")];
  const { hasWorkers, examples } = useMemo(() => offeredBy(profile), [profile]);
  const ranks = [...examples]
    .map(([value, sample]) => ({ value, label: rankLabel(job, sample) }))
    .sort((a, b) => a.value.localeCompare(b.value, "en", { numeric: true }));
  const workers = hasWorkers && wantedThreads === "workers";
  const rank = ranks.find(({ value }) => value === wantedRank)?.value;
  const includes = (sample: StackSample) =>
    Boolean(sample.worker) === workers && (rank === undefined || rankOf(sample) === rank);
  return { hasWorkers, ranks, workers, rank, includes };
}
