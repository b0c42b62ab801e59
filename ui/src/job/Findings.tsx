// Why a job was slow, and what to change.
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
  document.getElementById(target)?.scrollIntoView();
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

interface FindingProps {
  focus: Focus;
  chosen: boolean;
  /** How it stands to the other job's findings. */
  remark?: string;
}

function FindingCard({ focus, chosen, remark }: FindingProps) {
  const { code, severity, title, evidence, advice, gpu_hours: hours } = focus.finding;
  const { tone, icon } = SEVERITIES[severity];
  const scope = scopeOf(focus);
  const head = (
    <>
      <span class="finding-title">{title}</span>
      <Badge tone={tone} icon={icon}>
        {severity}
      </Badge>
      {remark && <span class="remark">{remark}</span>}
    </>
  );
  return (
    <li class={`card finding ${tone}`} data-code={code}>
      <h3>
        {focus.stretch ? (
          <button aria-pressed={chosen} onClick={() => (chosen ? setParams({ finding: undefined }) : choose(focus))}>
            {head}
            <span class="button">
              <Icon name="stretch" />
              {chosen ? "Shown" : "Show"} on charts
            </span>
          </button>
        ) : (
          <span>{head}</span>
        )}
      </h3>
      <div class="evidence">
        <p>{evidence}</p>
        <Where focus={focus} />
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
        <FindingCard key={focus.key} focus={focus} chosen={focus === chosen} remark={remarkOn?.(focus.finding.code)} />
      ))}
    </ul>
  );
}
