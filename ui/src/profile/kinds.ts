// The kinds that a job's time is sorted into, and their shares in its series. Anyone may see these.
import type { Trace } from "../chart/model";
import { length, meanIn } from "../chart/rows";
import { rowsOf } from "../job/clock";
import type { Run } from "../job/runs";
import { layers, type Layer } from "../job/traces";
import { sum } from "../numbers";

/** By the API's names, in the order in which the chart stacks them. */
const LABELS = new Map([
  ["model", "model"],
  ["own-code", "own code"],
  ["loader", "loading data"],
  ["loader-wait", "waiting for workers"],
  ["loader-start", "starting workers"],
  ["transfer", "transfer or sync"],
  ["collective", "collective"],
  ["checkpoint", "checkpoint"],
  ["compile", "compile"],
  ["import", "import"],
  ["other", "other"],
]);

/** A newer daemon may have more kinds than these pages know. */
export const kindLook = (kind: string) => ({
  label: LABELS.get(kind) ?? kind,
  colour: `kind-${LABELS.has(kind) ? kind : "other"}`,
});

const KINDS: Layer[] = [...LABELS.keys()].map((kind) => ({
  column: `time_in_${kind.replaceAll("-", "_")}_percent`,
  ...kindLook(kind),
}));

/** The id of the part of the page that shows them. */
export const timeSpentId = (run: Run) => (run.isOwn ? "time-spent" : "vs-time-spent");

/** A trace for each kind that took any time, over the sampled rows only. Several nodes give their mean. */
export function kindTraces({ series, origin }: Run, onlyNode?: string): Trace[] {
  const hosts = series.nodes
    .filter(({ node }) => node === (onlyNode ?? node))
    .map((node) => ({ label: node.node, rows: rowsOf(node, origin), columns: node.columns }));
  return layers(hosts, KINDS, "mean").filter(({ values }) => values.some(Boolean));
}

export interface KindTimes {
  sampledSeconds: number;
  kinds: { label: string; colour: string; seconds: number }[];
}

/** For how long a main thread was seen in each kind, over the whole job. */
export function kindTimes(run: Run): KindTimes {
  const traces = kindTraces(run);
  const covered = sum(traces[0]?.rows.map(length) ?? []) ?? 0;
  // A long row has shares even if only a part of it was sampled.
  const sampledSeconds = Math.min(covered, run.job.stacks?.sampled_seconds ?? covered);
  const kinds = traces.map((trace) => ({
    label: trace.label,
    colour: trace.colour,
    seconds: ((meanIn(trace, run.whole) ?? 0) / 100) * sampledSeconds,
  }));
  return { sampledSeconds, kinds };
}
