import type { Job, JobGpu, Reading } from "../api/types";
import { least, mean, most, ratio, sum } from "../numbers";
import { bytes, cores, energy, percent, rate, watts, type Format } from "../text/units";
import { Meter } from "../widgets/Meter";

interface TileProps {
  title: string;
  value: string;
  /** What the value is: "mean", "peak". */
  kind: string;
  detail: string;
  meter?: { fraction: Reading; colour: string };
}

function Tile({ title, value, kind, detail, meter }: TileProps) {
  const [figure, unit] = value.split(" ");
  return (
    <div class="card tile">
      <h3>
        {title} <span class="muted">{kind}</span>
      </h3>
      <p class="figure">
        {figure} <small>{unit ?? "no reading"}</small>
      </p>
      {meter && <Meter {...meter} />}
      <p class="detail">{detail}</p>
    </div>
  );
}

function GpuTiles({ gpus }: { gpus: JobGpu[] }) {
  const several = gpus.length > 1;
  const loads = gpus.map((gpu) => gpu.mean_utilization_percent);
  const fullness = (gpu: JobGpu) => ratio(gpu.peak_memory_bytes, gpu.memory_limit_bytes);
  const limited = gpus.some((gpu) => gpu.memory_limit_bytes !== null);
  const rank = (gpu: JobGpu) => (limited ? fullness(gpu) : gpu.peak_memory_bytes) ?? -1;
  const fullest = gpus.reduce((a, b) => (rank(b) > rank(a) ? b : a));
  const total = (field: (gpu: JobGpu) => Reading) => sum(gpus.map(field));
  const scope = gpus.some((gpu) => gpu.shared) ? "whole device" : several ? `sum of ${gpus.length}` : "mean";
  return (
    <>
      <Tile
        title="GPU load"
        kind="mean"
        value={percent(mean(loads))}
        meter={{ fraction: ratio(mean(loads), 100), colour: "gpu" }}
        detail={several ? `${percent(least(loads))} to ${percent(most(loads))} by GPU` : "of the time busy"}
      />
      <Tile
        title="GPU memory"
        kind="peak"
        value={bytes(fullest.peak_memory_bytes)}
        meter={{ fraction: fullness(fullest), colour: "gpu-memory" }}
        detail={
          (limited ? `of ${bytes(fullest.memory_limit_bytes)}` : "limit unknown") + (several ? ", fullest GPU" : "")
        }
      />
      <Tile
        title="PCIe to GPU"
        kind={scope}
        value={rate(total((gpu) => gpu.mean_pcie_to_gpu_bytes_per_second))}
        detail={`${rate(total((gpu) => gpu.mean_pcie_from_gpu_bytes_per_second))} from GPU`}
      />
      <Tile
        title="Power"
        kind={scope}
        value={watts(total((gpu) => gpu.mean_power_watts))}
        detail={`${energy(total((gpu) => gpu.energy_joules))} of energy`}
      />
    </>
  );
}

function outOf(limit: Reading, format: Format, requested: boolean): string {
  return limit === null ? "limit unknown" : `of ${format(limit)} ${requested ? "allocated" : "available"}`;
}

/** The whole job in a few figures. They come from every sample, whatever the charts have merged. */
export function Summary({ job: { cpu, memory, gpus } }: { job: Job }) {
  return (
    <section class="summary" aria-labelledby="summary-title">
      <h2 id="summary-title" class="unseen">
        Summary
      </h2>
      <Tile
        title="CPU load"
        kind="mean"
        value={cores(cpu.mean_cores)}
        meter={{ fraction: ratio(cpu.mean_cores, cpu.allocated_cores), colour: "cpu" }}
        detail={outOf(cpu.allocated_cores, cores, cpu.requested)}
      />
      <Tile
        title="RAM"
        kind="peak"
        value={bytes(memory.peak_bytes)}
        meter={{ fraction: ratio(memory.peak_bytes, memory.limit_bytes), colour: "ram" }}
        detail={outOf(memory.limit_bytes, bytes, memory.requested)}
      />
      {gpus.length > 0 && <GpuTiles gpus={gpus} />}
    </section>
  );
}
