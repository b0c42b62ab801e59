// Whether a finding's absence from a job says anything.
import { hasCardFigures, hasFailed, isSeenInPart } from "../api/jobs";
import type { Job } from "../api/types";

/** Only a job's end can show that it does not have these. */
const OF_THE_END = ["failed", "out-of-memory", "hung", "idle-tail"];
/** These need no reading of GPU load. Any other finding does, as far as these pages know. */
const NOT_OF_LOAD = ["failed", "out-of-memory", "cpu-overallocated", "memory-overallocated", "gpu-fault"];
/** A fraction is not spared these. */
const OF_FRACTIONS_TOO = ["gpu-memory-full", "gpu-contended", "wrong-gpu"];
/** A job with one of these has no steady work for the findings about low load. */
const NO_STEADY_WORK = ["wrong-gpu", "mostly-idle"];

function whyLoadIsNotJudged({ gpus, findings }: Job, code?: string): string | undefined {
  if (gpus.some((gpu) => gpu.fraction) && !OF_FRACTIONS_TOO.includes(code ?? "")) return "had a fraction of a GPU";
  if (gpus.some((gpu) => gpu.mean_utilization_percent === null)) return "has no reading of GPU load";
  if (hasCardFigures(gpus)) return "has only figures for the whole GPU";
  if (code === "gpu-imbalance" && gpus.length < 2) return "had one GPU";
  const contended = findings.some((each) => each.code === "gpu-contended" && each.severity !== "note");
  if (contended && code !== undefined && !OF_FRACTIONS_TOO.includes(code))
    return "shared a GPU with a process without a booking";
  const idle = findings.some(
    (each) => NO_STEADY_WORK.includes(each.code) || (each.code === "gpu-unused" && each.gpus.length === gpus.length),
  );
  return idle && !OF_FRACTIONS_TOO.includes(code ?? "") ? "hardly used its GPUs" : undefined;
}

/** Why the job could not have shown the finding, or some finding if none is named, as words to follow "which". */
export function whyNotJudged(job: Job, code?: string): string | undefined {
  // A job that ends early may never reach what the other job met.
  if (hasFailed(job)) return "did not succeed";
  if (job.state === "running" && OF_THE_END.includes(code ?? "")) return "is still running";
  if (code === "failed") return job.state === "succeeded" ? undefined : "has no known outcome";
  if (job.findings.some((finding) => finding.code === "too-short")) return "has too few samples to judge";
  if (isSeenInPart(job)) return "was measured on only some of its nodes";
  if (NOT_OF_LOAD.includes(code ?? "")) return undefined;
  if (job.gpus.length === 0) return code === undefined || code === "healthy" ? undefined : "had no GPU";
  return whyLoadIsNotJudged(job, code);
}
