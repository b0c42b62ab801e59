import { hasCardFigures } from "../api/jobs";
import type { Job, JobGpu, Reading } from "../api/types";
import { known, least, mean, most, ratio, sum } from "../numbers";
import { askedBytes, bytes, cores, energy, MISSING, percent, rate, watts, type Format } from "../text/units";
import { CardFigures } from "../widgets/Badge";
import { Tile, type TileProps } from "../widgets/Tile";

function gpuTiles(gpus: JobGpu[]): TileProps[] {
  const several = gpus.length > 1;
  const loads = gpus.map((gpu) => gpu.mean_utilization_percent);
  const fullness = (gpu: JobGpu) => ratio(gpu.peak_memory_bytes, gpu.memory_limit_bytes);
  const limited = gpus.some((gpu) => gpu.memory_limit_bytes !== null);
  const rank = (gpu: JobGpu) => (limited ? fullness(gpu) : gpu.peak_memory_bytes) ?? -1;
  const fullest = gpus.reduce((a, b) => (rank(b) > rank(a) ? b : a));
  const total = (field: (gpu: JobGpu) => Reading) => sum(gpus.map(field));
  const summed = (field: (gpu: JobGpu) => Reading, format: Format) => ({
    kind: several && total(field) !== null ? `sum of ${known(gpus.map(field)).length}` : "mean",
    tag: gpus.some((gpu) => gpu.shared) && <span class="tag">whole GPU</span>,
    value: format(total(field)),
  });
  const measured = known(loads).length;
  const byGpu = measured < gpus.length ? `on the ${measured} of ${gpus.length} GPUs that were measured` : "per GPU";
  const range = [...new Set([percent(least(loads)), percent(most(loads))])].join(" to ");
  const spread = several ? `${range} ${byGpu}` : "of the time, a kernel ran";
  const fromGpu = total((gpu) => gpu.mean_pcie_from_gpu_bytes_per_second);
  const joules = total((gpu) => gpu.energy_joules);
  return [
    {
      title: "GPU load",
      kind: "mean",
      tag: hasCardFigures(gpus) && <CardFigures />,
      value: percent(mean(loads)),
      meter: { fraction: ratio(mean(loads), 100), colour: "gpu" },
      detail: measured === 0 ? "not measured" : spread,
    },
    {
      title: "GPU memory",
      kind: "peak",
      tag: fullest.card_figures && <CardFigures />,
      value: bytes(fullest.peak_memory_bytes),
      meter: { fraction: fullness(fullest), colour: "gpu-memory" },
      detail:
        (limited ? `of ${askedBytes(fullest.memory_limit_bytes)}` : "limit unknown") + (several ? ", fullest GPU" : ""),
    },
    {
      title: "PCIe to GPU",
      ...summed((gpu) => gpu.mean_pcie_to_gpu_bytes_per_second, rate),
      detail: fromGpu === null ? "" : `${rate(fromGpu)} from GPU`,
    },
    {
      title: "Power",
      ...summed((gpu) => gpu.mean_power_watts, watts),
      detail: joules === null ? "" : `${energy(joules)} of energy`,
    },
  ];
}

function outOf(limit: Reading, format: Format, requested: boolean): string {
  return limit === null ? "limit unknown" : `of ${format(limit)} ${requested ? "allocated" : "available"}`;
}

/** The whole job in a few figures. They come from every sample, whatever the charts have merged. */
export function Summary({ job: { kind, cpu, memory, gpus } }: { job: Job }) {
  const tiles: TileProps[] = [
    {
      title: "CPU load",
      kind: "mean",
      value: cores(cpu.mean_cores),
      meter: { fraction: ratio(cpu.mean_cores, cpu.allocated_cores), colour: "cpu" },
      detail: outOf(cpu.allocated_cores, cores, cpu.requested),
    },
    {
      title: "RAM",
      kind: "peak",
      value: bytes(memory.peak_bytes),
      meter: { fraction: ratio(memory.peak_bytes, memory.limit_bytes), colour: "ram" },
      detail: outOf(memory.limit_bytes, bytes, memory.requested),
    },
    ...(gpus.length > 0 ? gpuTiles(gpus) : []),
  ];
  return (
    <section class="summary" aria-labelledby="summary-title">
      <h2 id="summary-title" class="unseen">
        Summary
      </h2>
      {tiles.map((tile) => (kind !== "file" || tile.value !== MISSING) && <Tile key={tile.title} {...tile} />)}
    </section>
  );
}
