import type { Finding, Job } from "../api/types";
import { withoutBackticks } from "../text/code";
import type { Tone } from "./Badge";
import { Icon, type IconName } from "./Icon";
import { Prose } from "./Prose";

export const SEVERITIES: Record<Finding["severity"], { rank: number; tone: Tone; icon: IconName }> = {
  critical: { rank: 0, tone: "bad", icon: "cross" },
  warning: { rank: 1, tone: "warning", icon: "alert" },
  note: { rank: 2, tone: "neutral", icon: "info" },
  good: { rank: 3, tone: "good", icon: "check" },
};

/** The finding that matters most, in one line of a list. */
export function FirstFinding({ job }: { job: Job }) {
  const [first] = job.findings;
  if (!first) return job.gpus.some((gpu) => gpu.fraction) ? <span class="muted">Load not judged</span> : null;
  const { tone, icon } = SEVERITIES[first.severity];
  return (
    <span
      class={`first-finding ${tone}`}
      title={withoutBackticks(`${first.title} (${first.severity}). ${first.evidence}`)}
    >
      <Icon name={icon} />
      <span>
        <Prose text={first.title} />
      </span>
    </span>
  );
}
