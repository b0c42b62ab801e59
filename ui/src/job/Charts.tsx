import { useEffect, useMemo, useRef } from "preact/hooks";
import { epoch, isFault, isSimulated } from "../api/jobs";
import { setParams } from "../app/address";
import { Chart } from "../chart/Chart";
import { useGuide } from "../chart/Guide";
import type { Panel } from "../chart/model";
import { length } from "../chart/rows";
import { useViewport, type Viewport } from "../chart/useViewport";
import { TimeSpent } from "../profile/TimeSpent";
import { DAY, duration, fullTime, offset, secondOfDay } from "../text/time";
import { Simulated } from "../widgets/Badge";
import { Icon, IconButton } from "../widgets/Icon";
import { Prose } from "../widgets/Prose";
import { SEVERITIES } from "../widgets/Severity";
import { useHeight } from "../widgets/useSize";
import { scopeOf, type Focus } from "./focus";
import { marksOf, useMarks } from "./Marks";
import { overlaidPanels, panelsOf } from "./panels";
import { PartChoice } from "./PartChoice";
import { phaseAt, Phases } from "./Phases";
import { RunName } from "./RunName";
import { hasRows, type Runs } from "./runs";
import type { Selection } from "./selection";

function ZoomButtons({ viewport: { whole, view, zoomed, show, zoom, pan } }: { viewport: Viewport }) {
  return (
    <div class="buttons" role="group" aria-label="Zoom">
      <span class="buttons pan">
        <IconButton icon="left" label="Earlier" spent={view.from <= whole.from} onClick={() => pan(-0.5)} />
        <IconButton icon="right" label="Later" spent={view.to >= whole.to - 0.001} onClick={() => pan(0.5)} />
      </span>
      <IconButton icon="minus" label="Zoom out" spent={!zoomed} onClick={() => zoom(2)} />
      <IconButton icon="plus" label="Zoom in" onClick={() => zoom(0.5)} />
      <button class="button" aria-disabled={!zoomed} onClick={() => show(whole)}>
        Whole job
      </button>
    </div>
  );
}

/** Says what the charts highlight, since the finding itself may have scrolled out of sight. */
function Chosen({ focus, named, viewport }: { focus: Focus; named: boolean; viewport: Viewport }) {
  const { finding, stretch, run } = focus;
  const { tone, icon } = SEVERITIES[finding.severity];
  function clear() {
    document.getElementById("charts")?.focus({ preventScroll: true });
    setParams({ finding: undefined });
  }
  return (
    <div class={`chosen ${tone}`}>
      <Icon name={icon} />
      <p>
        <b>
          <Prose text={finding.title} />
        </b>{" "}
        <span>
          {named && `${run.label} · `}
          {scopeOf(focus)}
        </span>
      </p>
      <button class="button" onClick={() => stretch && viewport.show(stretch)}>
        Zoom to it
      </button>
      <IconButton icon="cross" label="Clear the highlight" onClick={clear} />
    </div>
  );
}

function Help({ runs, panels }: { runs: Runs; panels: Panel[] }) {
  const overlaid = runs.length > 1;
  const step = overlaid ? null : runs[0].series.step_seconds;
  const averaged = panels.some((panel) => panel.lanes) || (overlaid && runs.some(({ job }) => job.gpus.length > 1));
  const banded = panels.some((panel) => panel.traces.some((trace) => trace.band));
  return (
    <footer class="help">
      <p>
        Time is counted from {overlaid ? "each" : "the"} job’s start.
        {overlaid &&
          runs.some(({ job }) => job.gpus.length > 1) &&
          " A line is the mean of a job’s GPUs, and its peak is the highest of any one GPU."}
        {overlaid && runs.some(({ job }) => job.nodes.length > 1) && " CPU and RAM are sums over its nodes."}
        {runs.map((run) => !hasRows(run) && ` ${run.label} has no samples to draw.`)}
        {step !== null && ` Each point is a mean over about ${duration(step)}.`}
        {banded &&
          ` A band spans the lowest to the highest sample${averaged ? " of any of the GPUs or nodes that a line averages" : ""}.`}
      </p>
      <p id="chart-keys" class="for-mouse">
        Drag to zoom, double-click to undo. On a chart, <kbd>←</kbd> <kbd>→</kbd> move the cursor, <kbd>+</kbd>{" "}
        <kbd>-</kbd> zoom and <kbd>0</kbd> shows the whole job.
      </p>
      <p class="for-touch">Slide one finger to read values. Use two fingers to zoom and move.</p>
    </footer>
  );
}

export function Charts({ runs, selection, focus }: { runs: Runs; selection: Selection; focus?: Focus }) {
  const [own, other] = runs;
  const { job, origin } = own;
  const whole = other && other.whole.to > own.whole.to ? other.whole : own.whole;
  const panels = useMemo(
    () => (other ? overlaidPanels(runs, focus) : panelsOf(own, selection, focus)),
    [runs, selection, focus],
  );
  const viewport = useViewport(whole);
  const { view, cursor, zoomed } = viewport;

  const decimals = length(view) > 120 ? 0 : length(view) > 5 ? 1 : 2;
  const into = (time: number) => offset(Number(time.toFixed(decimals)));
  const wallClock = length(whole) > DAY / 2 ? fullTime : secondOfDay;
  const context = (time: number) => [wallClock(origin + time), phaseAt(own, time)].filter(Boolean).join(", ");
  const when = cursor === null ? "" : into(cursor) + (other ? "" : ` (${context(cursor)})`);
  const stretch = zoomed ? `from ${into(view.from)} to ${into(view.to)}` : `of ${other ? "each" : "the"} whole job`;
  const marks = useMarks(
    useMemo(() => marksOf(runs), [runs]),
    view,
  );
  const faults = runs
    .flatMap((run) =>
      run.job.events
        .filter(isFault)
        .map(({ time, text }) => ({ time: epoch(time) - run.origin, text: other ? `${run.label}: ${text}` : text })),
    )
    .filter(({ time }) => time >= view.from && time <= view.to);
  const shared = { viewport, faults, marks: marks.shown, when, highlight: focus?.stretch };
  const phasesGuide = useGuide("Phases");
  // Its button is always in sight, but its text is above the first chart.
  useEffect(() => {
    if (phasesGuide.text) document.getElementById("charts")?.scrollIntoView();
  }, [Boolean(phasesGuide.text)]);
  const pinned = useRef<HTMLDivElement>(null);
  const style = { "--pinned-height": `${useHeight(pinned)}px` };

  return (
    <section id="charts" class="card charts" style={style} tabIndex={-1} aria-labelledby="charts-title">
      <div class="pinned" ref={pinned}>
        <div class="toolbar">
          <div class="tools">
            <h2 id="charts-title">Over time</h2>
            {other ? (
              runs.map((run) => <RunName key={run.label} run={run} />)
            ) : (
              <PartChoice job={job} selection={selection} />
            )}
            {runs.some((run) => isSimulated(run.job)) && <Simulated />}
          </div>{" "}
          <p class="readout">{cursor === null ? `Means ${stretch}` : <b>At {when}</b>}</p>
          <ZoomButtons viewport={viewport} />
          {focus && <Chosen focus={focus} named={Boolean(other)} viewport={viewport} />}
        </div>
        <Phases runs={runs} view={view} guideButton={phasesGuide.button} />
      </div>
      {phasesGuide.text}
      {marks.strip}
      {panels.map((panel) => (
        <Chart key={panel.id} panel={panel} {...shared} />
      ))}
      {runs.map((run) => (
        <TimeSpent
          key={run.label}
          run={run}
          named={Boolean(other)}
          node={other ? undefined : selection.node}
          focus={focus?.run === run ? focus : undefined}
          chart={shared}
        />
      ))}
      <Help runs={runs} panels={panels} />
    </section>
  );
}
