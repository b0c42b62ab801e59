// The jobs on a page: its own, and perhaps another that is laid over it.
import { epoch, shownId } from "../api/jobs";
import type { Job, Report } from "../api/types";
import type { Trace } from "../chart/model";
import { fullTime } from "../text/time";
import { clockOf, type Clock } from "./clock";
import { LOOKS } from "./traces";

export interface Run extends Report, Clock {
  /** Tells it from the other job. */
  label: string;
  look: Pick<Trace, "colour" | "dash">;
  isOwn: boolean;
}

export type Runs = [own: Run] | [own: Run, other: Run];

/** Each node and each cluster has its own ids, and a requeued job keeps its id. */
function labelOf(job: Job, opposite?: Job): string {
  const id = shownId(job);
  if (!opposite || shownId(opposite) !== id) return id;
  return job.cluster && job.cluster !== opposite.cluster
    ? `${id} on ${job.cluster}`
    : `${id} of ${fullTime(epoch(job.start))}`;
}

export function runsOf(own: Report, other?: Report): Runs {
  const run = (report: Report, isOwn: boolean): Run => {
    const label = labelOf(report.job, (isOwn ? other : own)?.job);
    return { ...report, ...clockOf(report), label, look: LOOKS[isOwn ? 0 : 1], isOwn };
  };
  return other ? [run(own, true), run(other, false)] : [run(own, true)];
}

export const hasRows = ({ series }: Report) => series.nodes.some((node) => node.time.length > 0);
