// The jobs on a page: its own, and perhaps another that is laid over it.
import { epoch, shownId } from "../api/jobs";
import type { Report } from "../api/types";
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

export function runsOf(own: Report, other?: Report): Runs {
  const run = (report: Report, isOwn: boolean): Run => {
    const id = shownId(report.job);
    // A requeued job keeps its id.
    const label =
      other && shownId(own.job) === shownId(other.job) ? `${id} of ${fullTime(epoch(report.job.start))}` : id;
    return { ...report, ...clockOf(report), label, look: LOOKS[isOwn ? 0 : 1], isOwn };
  };
  return other ? [run(own, true), run(other, false)] : [run(own, true)];
}

export const hasRows = ({ series }: Report) => series.nodes.some((node) => node.time.length > 0);
