// "Where the time went": the kinds over time for anyone, and below them the calls for the owner.
import { useMemo } from "preact/hooks";
import { Chart, type ChartProps } from "../chart/Chart";
import type { Panel, Span } from "../chart/model";
import type { Viewport } from "../chart/useViewport";
import type { Focus } from "../job/focus";
import type { Run } from "../job/runs";
import { duration, offset } from "../text/time";
import { percent } from "../text/units";
import { Icon } from "../widgets/Icon";
import { sentence } from "../widgets/Notice";
import { Prose } from "../widgets/Prose";
import { Calls } from "./Calls";
import { kindTraces, timeSpentId } from "./kinds";
import { ALL_TIME } from "./samples";

const TITLE = "Where the time went";

function panelOf(run: Run, named: boolean, node?: string): Panel {
  return {
    id: timeSpentId(run),
    title: TITLE,
    guide: TITLE,
    note: named ? run.label : undefined,
    whyBlank: "no stack was sampled",
    unit: { format: percent, reach: 100 },
    stacked: true,
    traces: kindTraces(run, node),
    limits: [],
  };
}

/** The zoom, or without one the chosen finding's stretch. */
function chosenStretch({ view, zoomed }: Viewport, focus?: Focus): { stretch: Span; scope: string } {
  const between = ({ from, to }: Span) => {
    const into = (time: number) => offset(Number(time.toFixed(to - from > 20 ? 0 : 1)));
    return `from ${into(from)} to ${into(to)}`;
  };
  if (zoomed) return { stretch: view, scope: between(view) };
  if (focus?.stretch) return { stretch: focus.stretch, scope: `of the finding, ${between(focus.stretch)}` };
  return { stretch: ALL_TIME, scope: "of the whole job" };
}

function Remarks({ run: { job, profileProblem } }: { run: Run }) {
  if (!job.stacks) return null;
  const { sampled_seconds: sampled, unlocked, problem } = job.stacks;
  const problems = [problem, profileProblem && `cannot load the calls: ${profileProblem}`];
  return (
    <ul class="remarks">
      {sampled > 0 && (
        <li class="muted">
          <Icon name="info" />
          <span>
            The chart divides up the main threads’ time while stacks were sampled, which was{" "}
            {duration(Math.min(sampled, job.elapsed_seconds))} of the job’s {duration(job.elapsed_seconds)}. Stacks are
            sampled only while the GPUs are under-used or the job hangs.
          </span>
        </li>
      )}
      {problems.map(
        (text) =>
          text && (
            <li key={text}>
              <Icon name="alert" />
              <span>
                <Prose text={sentence(text)} />
              </span>
            </li>
          ),
      )}
      {!unlocked && sampled > 0 && (
        <li>
          <Icon name="lock" />
          <span>
            To see files and functions, the job’s owner opens the link that <code>gpuyard report {job.id}</code> prints.
          </span>
        </li>
      )}
    </ul>
  );
}

interface TimeSpentProps {
  run: Run;
  /** Another job is on the page too. */
  named: boolean;
  /** The one node that the charts are narrowed to. */
  node?: string;
  /** The chosen finding, if it is this job's. */
  focus?: Focus;
  /** What all of the page's charts share. */
  chart: Omit<ChartProps, "panel">;
}

export function TimeSpent({ run, named, node, focus, chart }: TimeSpentProps) {
  const panel = useMemo(() => panelOf(run, named, node), [run, named, node]);
  const { profile, job } = run;
  if (panel.traces.length === 0 && !job.stacks?.problem && !job.stacks?.sampled_seconds) return null;
  return (
    <div id={panel.id} class="time-spent" tabIndex={-1}>
      <Chart panel={panel} {...chart}>
        <Remarks run={run} />
        {profile && profile.slices.length > 0 && (
          <Calls run={run} profile={profile} {...chosenStretch(chart.viewport, focus)} />
        )}
      </Chart>
    </div>
  );
}
