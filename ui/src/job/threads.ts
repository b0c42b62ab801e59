// The charts of what the kernel says that a job's threads were doing.
import type { Panel, Unit } from "../chart/model";
import { plain } from "../text/units";
import { layers, type Source } from "./traces";

const THREADS: Unit = { format: plain, reach: 1 };

const STATES = [
  { suffix: "running", label: "running", colour: "cpu" },
  { suffix: "waiting_for_core", label: "waiting for a core", colour: "line-2" },
  { suffix: "blocked_on_io", label: "blocked on I/O", colour: "ram" },
  { suffix: "asleep", label: "asleep", colour: "asleep" },
];

const GROUPS = [
  { id: "main-threads", title: "Main threads", prefix: "main_threads" },
  { id: "workers", title: "Workers", prefix: "workers" },
];

/** A chart for each group of threads that the job has, summed over its nodes. */
export function threadPanels(hosts: Source[]): Panel[] {
  return GROUPS.flatMap(({ id, title, prefix }) => {
    const parts = STATES.map(({ suffix, ...look }) => ({ column: `${prefix}_${suffix}`, ...look }));
    const traces = layers(hosts, parts, "sum");
    return traces.length > 0 ? { id, title, guide: "Threads", unit: THREADS, stacked: true, traces, limits: [] } : [];
  });
}
