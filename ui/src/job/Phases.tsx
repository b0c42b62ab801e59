// A strip above the charts that says what the GPUs were doing when.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Phase } from "../api/types";
import { across, MARGIN } from "../chart/layout";
import { Swatch } from "../chart/Legend";
import type { Span } from "../chart/model";
import { length, overlap } from "../chart/rows";
import { sum } from "../numbers";
import { duration } from "../text/time";
import type { Run } from "./runs";

/** A zoom, a finding and a phase are each rounded to the millisecond, which must not leave a sliver of the next phase. */
const ROUNDING_SECONDS = 0.003;

const nameOf = ({ kind }: Phase) => (kind === "idle-tail" ? "idle tail" : kind);

/** `null` if the job has no phases. */
export function secondsIn({ series: { phases } }: Run, kind: Phase["kind"]) {
  return sum(phases.map((phase) => (phase.kind === kind ? length(phase) : 0)));
}

export function phaseAt({ series, origin }: Run, time: number): string | undefined {
  const phase = series.phases.find(({ from, to }) => from <= origin + time && origin + time <= to);
  return phase && nameOf(phase);
}

function Strip({ run, view }: { run: Run; view: Span }) {
  // There may be hundreds, and the cursor moves often.
  return useMemo(
    () => (
      <ul
        class="strip"
        aria-label={`Phases of ${run.label}`}
        style={{ margin: `0 ${MARGIN.right}px 0 ${MARGIN.left}px` }}
      >
        {run.series.phases
          .map((phase) => ({ ...phase, from: phase.from - run.origin, to: phase.to - run.origin }))
          .filter((phase) => overlap(phase, view) > ROUNDING_SECONDS)
          .map((phase) => (
            <li
              key={phase.from}
              data-phase={phase.kind}
              style={across(view, phase)}
              title={`${nameOf(phase)}, ${duration(length(phase))}`}
            >
              <span>{nameOf(phase)}</span>
            </li>
          ))}
      </ul>
    ),
    [run, view],
  );
}

export function Phases({ runs, view, guideButton }: { runs: Run[]; view: Span; guideButton: ComponentChildren }) {
  const phased = runs.filter(({ series }) => series.phases.length > 0);
  if (phased.length === 0) return null;
  return (
    <section class="phases" aria-labelledby="phases-title">
      <div class="panel-head">
        <h3 id="phases-title">Phases</h3>
        {guideButton}
      </div>
      <div class="strips">
        {phased.map((run) => (
          <div key={run.label}>
            {runs.length > 1 && (
              <span class="strip-owner" title={run.label}>
                <Swatch trace={run.look} />
              </span>
            )}
            <Strip run={run} view={view} />
          </div>
        ))}
      </div>
    </section>
  );
}
