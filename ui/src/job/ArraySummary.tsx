// What the started tasks of an array used, and the findings that they share.
import { unpinnedLink } from "../api/jobs";
import type { ArraySummary, Job } from "../api/types";
import { useCarried } from "../app/links";
import { ratio } from "../numbers";
import { duration, HOUR } from "../text/time";
import { bytes, count, energy, gpuHours, percent, plural } from "../text/units";
import { Simulated } from "../widgets/Badge";
import { Tile, type TileProps } from "../widgets/Tile";
import { FindingCard, FindingTitle } from "./Findings";

export function ArrayFindings({ job, summary, saved }: { job: Job; summary: ArraySummary; saved: boolean }) {
  useCarried();
  return (
    <ul class="findings" aria-label="Findings">
      {summary.findings.map((finding) => (
        <FindingCard
          key={finding.code}
          finding={finding}
          head={
            <span>
              <FindingTitle finding={finding} />
            </span>
          }
          scope={
            <>
              In {count(finding.tasks)} of {plural(summary.tasks, "started task")}. The figures above are those of{" "}
              {saved ? finding.example : <a href={unpinnedLink(job, finding.example)}>{finding.example}</a>}
            </>
          }
        />
      ))}
    </ul>
  );
}

function gpuTiles(summary: ArraySummary): TileProps[] {
  const load = summary.mean_utilization_percent;
  const tag = summary.simulated && <Simulated />;
  return [
    {
      title: "GPU load",
      kind: "mean",
      tag,
      value: percent(load),
      meter: { fraction: ratio(load, 100), colour: "gpu" },
      detail: `${gpuHours(summary.gpu_seconds / HOUR)} GPU-hours booked`,
    },
    {
      title: "GPU memory",
      kind: "peak",
      tag,
      value: bytes(summary.peak_gpu_memory_bytes),
      detail: "highest of any task",
    },
    {
      title: "Energy",
      kind: "sum",
      tag,
      value: energy(summary.energy_joules),
      detail: "of the GPUs that were not shared",
    },
  ];
}

export function ArrayFigures({ summary, saved }: { summary: ArraySummary; saved: boolean }) {
  const { shortest, longest } = summary;
  const cpuShare = ratio(summary.cpu_seconds, summary.allocated_core_seconds);
  const tiles: TileProps[] = [
    {
      title: "Time",
      kind: "median",
      value: duration(summary.median_elapsed_seconds),
      detail: `${duration(shortest.elapsed_seconds)} (${shortest.id}) to ${duration(longest.elapsed_seconds)} (${longest.id})`,
    },
    {
      title: "CPU load",
      kind: "mean",
      value: percent(cpuShare === null ? null : cpuShare * 100),
      meter: { fraction: cpuShare, colour: "cpu" },
      detail: "of the cores that the tasks may use",
    },
    { title: "RAM", kind: "peak", value: bytes(summary.peak_memory_bytes), detail: "highest of any task" },
    ...(summary.gpu_seconds > 0 ? gpuTiles(summary) : []),
  ];
  return (
    <section class="part" aria-labelledby="summary-title">
      <div class="part-head">
        <h2 id="summary-title">Summary</h2>
        <p class="muted">
          of {plural(summary.tasks, "started task")}
          {summary.running > 0 && `, ${count(summary.running)} of them still running${saved ? " when saved" : ""}`}
        </p>
      </div>
      <div class="summary">
        {tiles.map((tile) => (
          <Tile key={tile.title} {...tile} />
        ))}
      </div>
    </section>
  );
}
