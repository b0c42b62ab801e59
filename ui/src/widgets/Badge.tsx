import type { ComponentChildren } from "preact";
import { hasFailed, stateWord } from "../api/jobs";
import { taskTally } from "../api/tasks";
import type { Job, JobState } from "../api/types";
import { Icon, type IconName } from "./Icon";
import { Prose } from "./Prose";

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
    <span class="tag" title="Load and memory are those of the whole GPU, and may include other processes">
      whole GPU
    </span>
  );
}

/** In a saved report, a state that does not last says that it is not the present one. */
export function StateBadge({ state, saved }: { state: JobState; saved: boolean }) {
  if (saved && (state === "running" || state === "waiting")) {
    return (
      <Badge tone="neutral" icon="clock">
        {state} when saved
      </Badge>
    );
  }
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
export function Outcome({ job, saved = false }: { job: Job; saved?: boolean }) {
  const remark = remarkOn(job);
  return (
    <span class="outcome">
      <StateBadge state={job.state} saved={saved} />{" "}
      {remark && (
        <small class="muted">
          <Prose text={remark} />
        </small>
      )}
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
