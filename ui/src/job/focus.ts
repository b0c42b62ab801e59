// What a finding points at on the charts.
import { epoch, gpuKey } from "../api/jobs";
import type { Finding, JobGpu } from "../api/types";
import type { Span } from "../chart/model";
import { length } from "../chart/rows";
import { clamp } from "../numbers";
import { offset } from "../text/time";
import { hasRows, type Run } from "./runs";
import { gpusOn } from "./selection";

/** More GPUs than this are counted, not named. */
const MOST_NAMED = 4;

export interface Focus {
  /** Its name in the address. A code stays the same while a running job's findings change places. */
  key: string;
  run: Run;
  finding: Finding;
  /** Absent if there is nothing on the charts to point at. */
  stretch?: Span;
  gpus: JobGpu[];
}

function stretchOf({ from, to, code }: Finding, run: Run): Span | undefined {
  if (from === null || to === null || code === "too-short" || !hasRows(run)) return undefined;
  // A finding's times are cut to the second; the edge of a phase or of the job that they stand for is exact.
  const edges = [0, run.whole.to, ...run.series.phases.map((phase) => phase.from - run.origin)];
  const exact = (time: string) => {
    const cut = epoch(time) - run.origin;
    return edges.find((edge) => edge >= cut && edge < cut + 1) ?? clamp(cut, 0, run.whole.to);
  };
  return { from: exact(from), to: exact(to) };
}

export function focusesOf(run: Run): Focus[] {
  return run.job.findings.map((finding) => ({
    key: (run.isOwn ? "" : "vs.") + finding.code,
    run,
    finding,
    stretch: stretchOf(finding, run),
    gpus: finding.gpus.flatMap((place) => run.job.gpus[place] ?? []),
  }));
}

function when(stretch: Span, { whole }: Run): string {
  if (length(stretch) >= 0.99 * length(whole)) return "whole job";
  const into = (time: number) => offset(Number(time.toFixed(length(whole) > 20 ? 0 : 1)));
  return `${into(stretch.from)} to ${into(stretch.to)}`;
}

function where({ gpus, run: { job } }: Focus): string {
  if (gpus.length === 0 || job.gpus.length === 1) return "";
  if (gpus.length === job.gpus.length) return "all GPUs";
  const nodes = [...new Set(gpus.map((gpu) => gpu.node ?? ""))];
  const wholeNodes = gpus.length > 1 && nodes.flatMap((node) => gpusOn(job, node)).length === gpus.length;
  if (wholeNodes && nodes.length <= MOST_NAMED) return nodes.join(", ");
  return gpus.length > MOST_NAMED ? `${gpus.length} GPUs` : `GPU ${gpus.map((gpu) => gpuKey(job, gpu)).join(", ")}`;
}

/** "1m 15s to 4m · GPU 2" */
export function scopeOf(focus: Focus): string {
  return [focus.stretch && when(focus.stretch, focus.run), where(focus)].filter(Boolean).join(" · ");
}
