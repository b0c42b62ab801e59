import type { ComponentChildren } from "preact";
import { hasCardFigures, hasIntruders, jobGpuLabel } from "../api/jobs";
import type { Job, JobGpu, Reading } from "../api/types";
import { known, least, mean, most, ratio, sum } from "../numbers";
import { bytes, energy, percent, plural, rate, watts, type Format } from "../text/units";
import { CardFigures, Simulated } from "../widgets/Badge";
import { Meter } from "../widgets/Meter";
import { chooseNode } from "./PartChoice";
import { gpusOn, type Selection } from "./selection";

/** Of one GPU, or of all on a node. */
interface Figure {
  title: string;
  reading: (gpu: JobGpu) => Reading;
  cell: (readings: Reading[], gpus: JobGpu[]) => ComponentChildren;
}

const summed = (format: Format) => (readings: Reading[]) => (
  <>
    {readings.length > 1 && sum(readings) !== null && <span class="muted">(sum of {known(readings).length}) </span>}
    {format(sum(readings))}
  </>
);

const FIGURES: Figure[] = [
  {
    title: "Mean load",
    reading: (gpu) => gpu.mean_utilization_percent,
    cell: (loads) => (
      <>
        {percent(least(loads)) !== percent(most(loads)) && (
          <span class="muted">
            ({percent(least(loads))} to {percent(most(loads))}){" "}
          </span>
        )}
        {percent(mean(loads))}
        <Meter fraction={ratio(mean(loads), 100)} colour="gpu" />
      </>
    ),
  },
  {
    title: "Peak memory",
    reading: (gpu) => gpu.peak_memory_bytes,
    cell: (peaks, gpus) => {
      const limit = gpus[peaks.indexOf(most(peaks))]?.memory_limit_bytes ?? null;
      return (
        <>
          {bytes(most(peaks))} {limit !== null && <span class="muted">of {bytes(limit)}</span>}
        </>
      );
    },
  },
  { title: "PCIe to GPU (Rx)", reading: (gpu) => gpu.mean_pcie_to_gpu_bytes_per_second, cell: summed(rate) },
  { title: "PCIe from GPU (Tx)", reading: (gpu) => gpu.mean_pcie_from_gpu_bytes_per_second, cell: summed(rate) },
  { title: "Mean power", reading: (gpu) => gpu.mean_power_watts, cell: summed(watts) },
  { title: "Energy", reading: (gpu) => gpu.energy_joules, cell: summed(energy) },
];

function rowsOf(job: Job, { byNode, offered }: Selection): { name: ComponentChildren; gpus: JobGpu[] }[] {
  if (!byNode)
    return offered.map((gpu) => ({
      name: <span title={gpu.uuid ?? undefined}>{jobGpuLabel(job, gpu)}</span>,
      gpus: [gpu],
    }));
  return job.nodes.map((node) => {
    const gpus = gpusOn(job, node);
    const name = (
      <>
        <button class="link" onClick={() => chooseNode(node)}>
          {node}
        </button>{" "}
        <span class="muted">{plural(gpus.length, "GPU")}</span>
      </>
    );
    return { name, gpus };
  });
}

interface GpuTableProps {
  job: Job;
  selection: Selection;
  singledOut?: JobGpu[];
}

/** The summary again, GPU by GPU or node by node. */
export function GpuTable({ job, selection, singledOut = [] }: GpuTableProps) {
  const figures = FIGURES.filter(({ reading }) => job.kind !== "file" || job.gpus.some((gpu) => reading(gpu) !== null));
  const unit = selection.byNode ? "Node" : "GPU";
  return (
    <section class="card scroller" tabIndex={0} aria-label={selection.byNode ? "Each node" : "Each GPU"}>
      <table class="gpu-table">
        <thead>
          <tr>
            <th>{unit}</th>
            {figures.map(({ title }) => (
              <th key={title} class="number">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rowsOf(job, selection).map(({ name, gpus }, place) => (
            <tr key={place} class={gpus.some((gpu) => singledOut.includes(gpu)) ? "singled-out" : undefined}>
              <th scope="row">
                {name} {gpus.some((gpu) => gpu.simulated) && <Simulated />}{" "}
                {gpus.some((gpu) => gpu.shared) && <span class="tag">shared</span>}{" "}
                {hasCardFigures(gpus) && <CardFigures />}{" "}
                {hasIntruders(gpus) && <span class="tag">process without a booking</span>}
              </th>
              {figures.map(({ title, reading, cell }) => (
                <td key={title} class="number">
                  {cell(gpus.map(reading), gpus)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
