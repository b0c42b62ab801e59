// Which charts a job gets.
import { gpuLabel, hasCardFigures, hasIntruders, jobGpuLabel, whyNotMeasured } from "../api/jobs";
import type { Columns, JobGpu } from "../api/types";
import type { Limit, Panel, Trace, Unit } from "../chart/model";
import { most } from "../numbers";
import { bytes, cores, percent, plain, rate, watts } from "../text/units";
import { rowsOf } from "./clock";
import type { Focus } from "./focus";
import type { Run } from "./runs";
import { gpusOn, type Selection } from "./selection";
import { threadPanels } from "./threads";
import { averaged, distinct, limits, merged, MOST_LINES, trace, traces, type Source } from "./traces";

const CORES: Unit = { format: cores, tick: plain, reach: 1 };
const BYTES: Unit = { format: bytes, binary: true, reach: 2 ** 20 };
const PERCENT: Unit = { format: percent, reach: 100 };
const RATE: Unit = { format: rate, reach: 1e6 };
const WATTS: Unit = { format: watts, reach: 10 };

const TO_GPU = "pcie_to_gpu_bytes_per_second";
const FROM_GPU = "pcie_from_gpu_bytes_per_second";
const HOST_WORK = "gpu_rank_host_work_percent";
const CONTENDED = "gpu_contended_percent";
const INTRUDERS_LOAD = "gpu_intruders_utilization_percent";
const INTRUDERS_MEMORY = "gpu_intruders_memory_bytes";

/** A limit that nobody asked for is the whole machine's, and may dwarf the job; this is how far it may. */
const DWARFS = 16;

const peak = (lines: Trace[]) => most(lines.map((line) => most(line.band?.high ?? line.values))) ?? 0;

function hostLimits(lines: Limit[], readings: Trace[], requested: boolean): Limit[] {
  return lines.map((line) => ({ ...line, offScale: !requested && peak([line]) > DWARFS * peak(readings) }));
}

function hostPanels(runs: Run[], nodes: Source[]): Panel[] {
  const asked = (resource: "cpu" | "memory") => runs.some(({ job }) => job[resource].requested);
  const load = traces(nodes, "cpu_cores", "cpu");
  const used = traces(nodes, "memory_used_bytes", "ram");
  const coreLimits = limits(nodes, "cpu_allocated_cores", asked("cpu") ? "allocated" : "available");
  const ramLimits = limits(nodes, "memory_limit_bytes", asked("memory") ? "limit" : "available");
  return [
    {
      id: "cpu",
      title: "CPU load",
      guide: "CPU load",
      unit: CORES,
      traces: load,
      // The axis always reaches one core, so that much is no waste of room.
      limits: hostLimits(coreLimits, load, asked("cpu") || peak(coreLimits) <= DWARFS),
    },
    {
      id: "ram",
      title: "RAM",
      guide: "RAM",
      unit: BYTES,
      traces: used,
      limits: hostLimits(ramLimits, used, asked("memory")),
    },
  ];
}

/** One GPU's two directions share a chart; several GPUs need a chart for each direction. */
function pciePanels(gpus: Source[], note?: string): Panel[] {
  const common = { guide: "PCIe", unit: RATE, note, limits: [] };
  const [only] = gpus;
  if (only && gpus.length === 1) {
    const directions = [
      trace({ ...only, label: "to GPU (Rx)" }, TO_GPU, "pcie"),
      trace({ ...only, label: "from GPU (Tx)" }, FROM_GPU, "pcie"),
    ];
    return [{ ...common, id: "pcie", title: "PCIe", traces: distinct(directions) }];
  }
  return [
    { ...common, id: "pcie-to", title: "PCIe to GPU (Rx)", traces: traces(gpus, TO_GPU, "pcie") },
    { ...common, id: "pcie-from", title: "PCIe from GPU (Tx)", traces: traces(gpus, FROM_GPU, "pcie") },
  ];
}

/** A strip for each node: the mean of its GPUs, in a band that shows one that lags. */
function nodeLanes(gpus: Source[], column: string): Trace[] {
  return [...new Set(gpus.map((gpu) => gpu.node ?? ""))].flatMap((node) => {
    const own = gpus.filter((gpu) => gpu.node === node);
    const lane = averaged(own.map((gpu) => trace(gpu, column, "gpu")));
    return lane.map((line) => ({ ...line, label: node, faint: own.every((gpu) => gpu.faint) }));
  });
}

/** A chart for each reading of intruders that there is. Without their load, it shows when they were there. */
function intruderPanels(gpus: Source[]): Panel[] {
  const panel = (id: string, title: string, column: string, unit: Unit): Panel => {
    return { id, title, guide: "Intruders", unit, traces: traces(gpus, column, "line-2"), limits: [] };
  };
  const isRead = (column: string) =>
    gpus.some(({ columns }) =>
      columns[CONTENDED]?.some((share, row) => share && typeof columns[column]?.[row] === "number"),
    );
  return [
    isRead(INTRUDERS_LOAD)
      ? panel("intruders-load", "Intruders’ load", INTRUDERS_LOAD, PERCENT)
      : panel("contended", "Time with an intruder", CONTENDED, PERCENT),
    ...(isRead(INTRUDERS_MEMORY) ? [panel("intruders-memory", "Intruders’ memory", INTRUDERS_MEMORY, BYTES)] : []),
  ];
}

/** `held` are the job's GPUs that the sources stand for. */
function gpuPanels(gpus: Source[], held: JobGpu[], byNode = false): Panel[] {
  const note = held.some((gpu) => gpu.shared) ? "whole GPU" : undefined;
  const whose = hasCardFigures(held) ? "whole GPU" : undefined;
  // Load is where one GPU that lags must stand out, so it is never averaged over the whole job.
  const lanes = gpus.length > MOST_LINES;
  const load = "gpu_utilization_percent";
  const memoryLimits = limits(gpus, "gpu_memory_limit_bytes", "limit");
  return [
    {
      id: "gpu-load",
      title: "GPU load",
      guide: "GPU load",
      unit: PERCENT,
      lanes,
      note: [whose, lanes && `each ${byNode ? "node" : "strip"}: 0 to 100 %`].filter(Boolean).join("; "),
      whyBlank: whyNotMeasured(held),
      traces: byNode
        ? nodeLanes(gpus, load)
        : lanes
          ? gpus.map((gpu) => trace(gpu, load, "gpu"))
          : traces(gpus, load, "gpu"),
      limits: [],
    },
    {
      id: "gpu-memory",
      title: "GPU memory",
      guide: "GPU memory",
      note: whose,
      unit: BYTES,
      traces: traces(gpus, "gpu_memory_used_bytes", "gpu-memory"),
      limits: memoryLimits.map((limit) => ({ ...limit, colour: "limit", dash: undefined, prominent: true })),
    },
    ...(hasIntruders(held) ? intruderPanels(gpus) : []),
    ...pciePanels(gpus, note),
    {
      id: "power",
      title: "Power",
      guide: "Power",
      note,
      unit: WATTS,
      traces: traces(gpus, "gpu_power_watts", "power"),
      limits: limits(gpus, "gpu_power_limit_watts", "limit"),
    },
  ];
}

/** What the job did instead of using its GPUs. Most jobs did none of this, and get no chart of it. */
function waitingPanels(hosts: Source[], gpus: Source[]): Panel[] {
  const named = hosts.length > 1 ? hosts : hosts.map((host) => ({ ...host, label: "written" }));
  const written = traces(named, "io_written_while_idle_bytes_per_second", "kind-checkpoint");
  // The rank that is elsewhere is the one to find, so ranks are never averaged.
  const lanes = gpus.length > MOST_LINES;
  const hostWork = lanes
    ? gpus.map((gpu) => trace(gpu, HOST_WORK, "kind-own-code"))
    : traces(gpus, HOST_WORK, "kind-own-code");
  const neighbours = traces(
    hosts.length > 1 ? hosts : hosts.map((host) => ({ ...host, label: "used" })),
    "cpu_others_cores",
    "cpu",
  );
  const panels: Panel[] = [];
  if (peak(neighbours) >= 0.5) {
    const title = "Others on its cores";
    panels.push({ id: "neighbours", title, guide: title, unit: CORES, traces: neighbours, limits: [] });
  }
  if (peak(written) >= RATE.reach) {
    const title = "Writes while GPUs wait";
    panels.push({ id: "idle-writes", title, guide: title, unit: RATE, traces: written, limits: [] });
  }
  if (peak(hostWork) > 0) {
    const title = "Ranks outside the step";
    panels.push({ id: "ranks", title, guide: title, unit: PERCENT, lanes, traces: hostWork, limits: [] });
  }
  return panels;
}

/** The intruders' columns begin with the first intruder. Before that, a row with the job's own load had none. */
function withIntrudersFromStart(columns: Columns): Columns {
  const { gpu_utilization_percent: loads = [], gpu_card_figures_percent: ofCard } = columns;
  const wasAlone = (row: number) => loads[row] !== null && !ofCard?.[row] && !columns[CONTENDED]?.[row];
  const filled = (name: string) => loads.map((_, row) => columns[name]?.[row] ?? (wasAlone(row) ? 0 : null));
  if (loads.length === 0) return columns;
  return {
    ...columns,
    ...Object.fromEntries([CONTENDED, INTRUDERS_LOAD, INTRUDERS_MEMORY].map((name) => [name, filled(name)])),
  };
}

/** Of the whole job, or of one node. */
function sourcesOf(
  run: Run,
  shown: JobGpu[],
  onlyNode?: string,
  singledOut: JobGpu[] = [],
): Record<"hosts" | "gpus", Source[]> {
  const nodes = run.series.nodes
    .filter(({ node }) => node === (onlyNode ?? node))
    .map((node) => ({ ...node, rows: rowsOf(node, run.origin) }));
  const isAside = (test: (gpu: JobGpu) => boolean) => singledOut.length > 0 && !singledOut.some(test);
  const hosts = nodes.map(({ node, columns, rows }) => ({
    label: run.job.nodes.length > 1 ? node : "used",
    rows,
    columns,
    faint: isAside((gpu) => (gpu.node ?? "") === node),
  }));
  // Going by the job's GPUs, one that gave no reading at all is still named. A UUID may be missing or repeat.
  const gpus = shown.map((gpu) => {
    const node = gpu.node ?? "";
    const series = nodes.find((each) => each.node === node);
    return {
      label: onlyNode === undefined ? jobGpuLabel(run.job, gpu) : gpuLabel(gpu),
      node,
      rows: series?.rows ?? [],
      columns: withIntrudersFromStart(series?.gpus[gpusOn(run.job, node).indexOf(gpu)]?.columns ?? {}),
      faint: isAside((each) => each === gpu),
    };
  });
  return { hosts, gpus };
}

const hasReadings = ({ traces }: Panel) => traces.some(({ values }) => values.some((value) => value !== null));

/** One job's charts. A file gets none for the columns that it lacks. */
export function panelsOf(run: Run, { node, gpu, offered, byNode }: Selection, focus?: Focus): Panel[] {
  const shown = gpu ? [gpu] : offered;
  const { hosts, gpus } = sourcesOf(run, shown, node, focus?.gpus);
  const panels = [
    ...hostPanels([run], hosts),
    ...(gpus.length > 0 ? gpuPanels(gpus, shown, byNode) : []),
    ...threadPanels(hosts),
    ...waitingPanels(hosts, byNode ? [] : gpus),
  ];
  return run.job.kind === "file" ? panels.filter(hasReadings) : panels;
}

/** A line for each job: the sum of its nodes, and the mean of its GPUs. */
export function overlaidPanels(runs: Run[], focus?: Focus): Panel[] {
  const lines = (part: "hosts" | "gpus", how: "mean" | "sum") =>
    runs.map((run, i) => ({
      ...merged(sourcesOf(run, run.job.gpus)[part], how),
      label: run.label,
      filled: i === 0,
      faint: focus && focus.run !== run,
    }));
  const gpus = runs.flatMap(({ job }) => job.gpus);
  return [
    ...hostPanels(runs, lines("hosts", "sum")),
    ...(gpus.length > 0 ? gpuPanels(lines("gpus", "mean"), gpus) : []),
  ];
}
