// Why a job was slow, and what to change.
import type { ComponentChildren } from "preact";
import type { Finding } from "../api/types";
import { setParams, type Params } from "../app/address";
import { CodeLines } from "../profile/CodeLines";
import { timeSpentId } from "../profile/kinds";
import { isWorkersLine } from "../profile/samples";
import { gpuHours } from "../text/units";
import { Badge } from "../widgets/Badge";
import { Icon } from "../widgets/Icon";
import { Prose } from "../widgets/Prose";
import { SEVERITIES } from "../widgets/Severity";
import { scopeOf, type Focus } from "./focus";

function choose({ key }: Focus, target = "charts", more: Params = {}) {
  // A zoom or a single GPU might hide what the finding is about.
  setParams({ finding: key, gpu: undefined, rank: undefined, from: undefined, to: undefined, ...more });
  document.getElementById(target)?.focus({ preventScroll: true });
  // The toolbar grows by a line that names the finding, and would cover the target if the page scrolled before that.
  // One frame lays the toolbar out, and the next one knows its height.
  requestAnimationFrame(() => requestAnimationFrame(() => document.getElementById(target)?.scrollIntoView()));
}

function Where({ focus }: { focus: Focus }) {
  const { finding, run, stretch } = focus;
  const lines = finding.where ?? [];
  const [first] = lines;
  if (!first) return null;
  const showCalls = () => {
    const inWorkers = run.profile && isWorkersLine(run.profile, first);
    choose(focus, timeSpentId(run), { threads: inWorkers ? "workers" : undefined });
  };
  return (
    <div class="where">
      <CodeLines label="Where in your code" lines={lines} />
      {stretch && run.profile && (
        <button class="link" onClick={showCalls}>
          Show in the flame graph
        </button>
      )}
    </div>
  );
}

export function FindingTitle({ finding: { title, severity }, remark }: { finding: Finding; remark?: string }) {
  const { tone, icon } = SEVERITIES[severity];
  return (
    <>
      <span class="finding-title">
        <Prose text={title} />
      </span>
      <Badge tone={tone} icon={icon}>
        {severity}
      </Badge>
      {remark && <span class="remark">{remark}</span>}
    </>
  );
}

interface FindingCardProps {
  finding: Finding;
  head: ComponentChildren;
  /** What the evidence is about. */
  scope: ComponentChildren;
  /** Follows the evidence. */
  children?: ComponentChildren;
}

export function FindingCard({ finding, head, scope, children }: FindingCardProps) {
  const { code, severity, evidence, advice, gpu_hours: hours } = finding;
  return (
    <li class={`card finding ${SEVERITIES[severity].tone}`} data-code={code}>
      <h3>{head}</h3>
      <div class="evidence">
        <p>
          <Prose text={evidence} />
        </p>
        {children}
        {(Boolean(hours) || scope) && (
          <p class="detail">
            {Boolean(hours) && (
              <span class="stake">
                <b>{gpuHours(hours)} GPU-hours</b> at stake{scope && " · "}
              </span>
            )}
            {scope}
          </p>
        )}
      </div>
      {advice && (
        <p class="advice">
          <b>What to do</b>
          <Prose text={advice} pasteable />
        </p>
      )}
    </li>
  );
}

interface ChartedFindingProps {
  focus: Focus;
  chosen: boolean;
  /** How it stands to the other job's findings. */
  remark?: string;
}

function ChartedFinding({ focus, chosen, remark }: ChartedFindingProps) {
  const title = <FindingTitle finding={focus.finding} remark={remark} />;
  const head = focus.stretch ? (
    <button aria-pressed={chosen} onClick={() => (chosen ? setParams({ finding: undefined }) : choose(focus))}>
      {title}
      <span class="button">
        <Icon name="stretch" />
        {chosen ? "Shown" : "Show"} on charts
      </span>
    </button>
  ) : (
    <span>{title}</span>
  );
  return (
    <FindingCard finding={focus.finding} head={head} scope={scopeOf(focus)}>
      <Where focus={focus} />
    </FindingCard>
  );
}

interface FindingsProps {
  focuses: Focus[];
  chosen?: Focus;
  label?: string;
  remarkOn?: (code: string) => string;
}

export function Findings({ focuses, chosen, label = "Findings", remarkOn }: FindingsProps) {
  return (
    <ul class="findings" aria-label={label}>
      {focuses.map((focus) => (
        <ChartedFinding
          key={focus.key}
          focus={focus}
          chosen={focus === chosen}
          remark={remarkOn?.(focus.finding.code)}
        />
      ))}
    </ul>
  );
}
