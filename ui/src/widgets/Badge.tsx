import type { ComponentChildren } from "preact";
import { hasFailed, stateWord } from "../api/jobs";
import type { Job } from "../api/types";
import { Icon, type IconName } from "./Icon";

export type Tone = "neutral" | "active" | "good" | "warning" | "bad";

/** A state, told by its word and its shape as well as its colour. */
export function Badge({ tone, icon, children }: { tone: Tone; icon: IconName; children: ComponentChildren }) {
  return (
    <span class={`badge ${tone}`}>
      <Icon name={icon} />
      {children}
    </span>
  );
}

export function Simulated() {
  return <span class="tag">simulated</span>;
}

/** Marks load and memory that are not the job's own. */
export function CardFigures() {
  return (
    <span class="tag" title="Load and memory are the whole card’s, and may include other processes’">
      the card’s
    </span>
  );
}

/** The job's state, and beside it whatever its outcome adds to that. */
export function Outcome({ job }: { job: Job }) {
  const [tone, icon] = stateLook(job);
  const word = stateWord(job.state);
  const addsToIt = job.outcome !== null && job.outcome !== word && job.state !== "succeeded";
  return (
    <span class="outcome">
      <Badge tone={tone} icon={icon}>
        {word}
      </Badge>{" "}
      {addsToIt && <small class="muted">{job.outcome}</small>}
    </span>
  );
}

function stateLook(job: Job): [Tone, IconName] {
  if (job.state === "waiting") return ["neutral", "clock"];
  if (job.state === "running") return ["active", "play"];
  if (job.state === "succeeded") return ["good", "check"];
  if (["cancelled", "preempted", "requeued"].includes(job.state)) return ["warning", "blocked"];
  return hasFailed(job) ? ["bad", "cross"] : ["neutral", "minus"];
}
