import type { ComponentChildren } from "preact";
import { hasFailed, stateWord } from "../api/jobs";
import { taskTally } from "../api/tasks";
import type { Job, JobState } from "../api/types";
import { Icon, type IconName } from "./Icon";

export type Tone = "neutral" | "kept" | "active" | "good" | "warning" | "bad";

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

export function StateBadge({ state }: { state: JobState }) {
  const [tone, icon] = stateLook(state);
  return (
    <Badge tone={tone} icon={icon}>
      {stateWord(state)}
    </Badge>
  );
}

function remarkOn(job: Job): string | null {
  if (job.task_states) return taskTally(job.task_states);
  if (job.never_started) return "never started";
  return job.state === "succeeded" || job.outcome === stateWord(job.state) ? null : job.outcome;
}

/** The job's state, and beside it whatever its outcome or its tasks add to that. */
export function Outcome({ job }: { job: Job }) {
  const remark = remarkOn(job);
  return (
    <span class="outcome">
      <StateBadge state={job.state} /> {remark && <small class="muted">{remark}</small>}
    </span>
  );
}

function stateLook(state: JobState): [Tone, IconName] {
  if (state === "waiting") return ["neutral", "clock"];
  if (state === "running") return ["active", "play"];
  if (state === "succeeded") return ["good", "check"];
  if (["cancelled", "preempted", "requeued"].includes(state)) return ["warning", "blocked"];
  return hasFailed({ state }) ? ["bad", "cross"] : ["neutral", "minus"];
}
