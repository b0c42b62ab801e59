// Which charts a job gets.
import { gpuLabel, jobGpuLabel } from "../api/jobs";
import type { JobGpu } from "../api/types";
import type { Limit, Panel, Trace, Unit } from "../chart/model";
import { mean, most, sum } from "../numbers";
import { bytes, cores, percent, plain, rate, watts } from "../text/units";
import { rowsOf } from "./clock";
import type { Focus } from "./focus";
import type { Run } from "./runs";
import { gpusOn, type Selection } from "./selection";
import { averaged, distinct, limits, merged, MOST_LINES, trace, traces, type Combine, type Source } from "./traces";

const CORES: Unit = { format: cores, tick: plain, reach: 1 };
const BYTES: Unit = { format: bytes, binary: true, reach: 2 ** 20 };
const PERCENT: Unit = { format: percent, reach: 100 };
const RATE: Unit = { format: rate, reach: 1e6 };
const WATTS: Unit = { format: watts, reach: 10 };

const TO_GPU = "pcie_to_gpu_bytes_per_second";
const FROM_GPU = "pcie_from_gpu_bytes_per_second";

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

function gpuPanels(gpus: Source[], shared: boolean, byNode = false): Panel[] {
  const note = shared ? "whole device" : undefined;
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
      note: lanes ? `each ${byNode ? "node" : "strip"}: 0 to 100 %` : undefined,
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
      unit: BYTES,
      traces: traces(gpus, "gpu_memory_used_bytes", "gpu-memory"),
      limits: memoryLimits.map((limit) => ({ ...limit, colour: "limit", dash: undefined, prominent: true })),
    },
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
      columns: series?.gpus[gpusOn(run.job, node).indexOf(gpu)]?.columns ?? {},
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
  const shared = shown.some((each) => each.shared);
  const panels = [...hostPanels([run], hosts), ...(gpus.length > 0 ? gpuPanels(gpus, shared, byNode) : [])];
  return run.job.kind === "file" ? panels.filter(hasReadings) : panels;
}

/** A line for each job: the sum of its nodes, and the mean of its GPUs. */
export function overlaidPanels(runs: Run[], focus?: Focus): Panel[] {
  const lines = (part: "hosts" | "gpus", combine: Combine) =>
    runs.map((run, i) => ({
      ...merged(sourcesOf(run, run.job.gpus)[part], combine),
      label: run.label,
      filled: i === 0,
      faint: focus && focus.run !== run,
    }));
  const gpus = runs.flatMap(({ job }) => job.gpus);
  const shared = gpus.some((gpu) => gpu.shared);
  return [...hostPanels(runs, lines("hosts", sum)), ...(gpus.length > 0 ? gpuPanels(lines("gpus", mean), shared) : [])];
}
