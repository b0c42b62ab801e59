// What a reader must know before acting on a job's GPU figures.
import { gpuKey } from "../api/jobs";
import type { Job, JobGpu, WrongGpu } from "../api/types";
import { most } from "../numbers";
import { duration } from "../text/time";
import { bytes, percent } from "../text/units";
import { Icon } from "../widgets/Icon";
import { Prose } from "../widgets/Prose";

/** More GPUs than this are counted, not named. */
const MOST_NAMED = 4;

function named(job: Job, gpus: JobGpu[]): string {
  if (gpus.length > MOST_NAMED) return `${gpus.length} GPUs`;
  return `GPU${gpus.length > 1 ? "s" : ""} ${gpus.map((gpu) => gpuKey(job, gpu)).join(", ")}`;
}

function wrongGpuText({ label, seconds, peak_utilization_percent: load, peak_memory_bytes: memory }: WrongGpu): string {
  const peaks = [load !== null && `${percent(load)} load`, memory !== null && bytes(memory)].filter(Boolean);
  const used = peaks.length > 0 ? `, with up to ${peaks.join(" and ")}` : "";
  return `The job’s processes were on GPU ${label}, which it was not given, for ${duration(seconds)}${used}. The job’s figures leave that out.`;
}

function caveatsOf(job: Job): string[] {
  const about = (applies: (gpu: JobGpu) => boolean, text: (name: string, gpus: JobGpu[]) => string) => {
    const gpus = job.gpus.filter(applies);
    return gpus.length > 0 ? [text(named(job, gpus), gpus)] : [];
  };
  const intrusion = (name: string, gpus: JobGpu[]) => {
    const longest = duration(most(gpus.map((gpu) => gpu.contended_seconds)) ?? 0);
    return `A process without a booking was on ${name} for ${gpus.length > 1 ? "up to " : ""}${longest}.`;
  };
  const has = (code: string) => job.findings.some((finding) => finding.code === code);
  // A fraction can be praised for its load, and is never criticised for it.
  const spared = has("healthy") ? "is not judged when it is low" : "is not judged";
  const reasons = new Set(job.gpus.flatMap((gpu) => gpu.not_measured ?? []));
  return [
    ...[...reasons].flatMap((reason) =>
      about(
        (gpu) => gpu.not_measured === reason,
        (name) => `The load of ${name} was not measured: ${reason}.`,
      ),
    ),
    ...about(
      (gpu) => gpu.fraction,
      (name) =>
        `The load of ${name} ${spared}: a fraction or a shared GPU is booked for light use, and other jobs on the GPU affect its load.`,
    ),
    ...about(
      (gpu) => gpu.card_figures,
      (name) => `Load and memory of ${name} are those of the whole GPU, and may include other processes.`,
    ),
    ...(has("gpu-contended") ? [] : about((gpu) => gpu.contended_seconds > 0, intrusion)),
    ...job.wrong_gpus.map(wrongGpuText),
  ];
}

export function Caveats({ job }: { job: Job }) {
  const caveats = caveatsOf(job);
  if (caveats.length === 0) return null;
  return (
    <ul class="card caveats" aria-label="About the GPU figures">
      {caveats.map((text, i) => (
        <li key={i}>
          <Icon name="info" />
          <span>
            <Prose text={text} />
          </span>
        </li>
      ))}
    </ul>
  );
}
