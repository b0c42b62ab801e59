import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { cssPercent } from "../numbers";
import { withoutBackticks } from "../text/code";
import { duration } from "../text/time";
import { Icon } from "../widgets/Icon";
import { Prose } from "../widgets/Prose";
import { Canvas } from "./Canvas";
import { useGuide } from "./Guide";
import { onChartKey } from "./keys";
import { across, areaHeight, MARGIN, scaled, scaleTop } from "./layout";
import { figuresAt, Legend } from "./Legend";
import type { Mark, Panel, Span } from "./model";
import { fractionOf, gapsBetween, length, overlap, peakIn, rowAt, sharedRows } from "./rows";
import { usePointer } from "./usePointer";
import type { Viewport } from "./useViewport";

export interface ChartProps {
  panel: Panel;
  viewport: Viewport;
  faults: Mark[];
  /** The job's own, whose labels stand above the charts. */
  marks: Mark[];
  /** The cursor's time in words. */
  when: string;
  /** The stretch of the chosen finding. */
  highlight?: Span;
  /** What belongs below the plot. */
  children?: ComponentChildren;
}

function Cursor({ panel, view, top, time }: { panel: Panel; view: Span; top: number; time: number }) {
  return (
    <div class="cursor" style={{ left: cssPercent(fractionOf(view, time)) }}>
      {panel.traces.map((trace, i) => {
        const value = trace.values[rowAt(trace.rows, time)] ?? null;
        if (value === null || panel.stacked) return null;
        const bottom = cssPercent(scaled(panel, i, value) / top);
        return <i key={trace.label} style={{ bottom, background: `var(--${trace.colour})` }} />;
      })}
    </div>
  );
}

/** Frames a stretch, and veils what lies outside it. */
function Highlight({ view, stretch }: { view: Span; stretch: Span }) {
  return (
    <>
      <div class="veil" style={across(view, { from: view.from, to: stretch.from })} />
      <div class="veil" style={across(view, { from: stretch.to, to: view.to })} />
      {overlap(view, stretch) > 0 && <div class="highlight" style={across(view, stretch)} />}
    </>
  );
}

/** For screen readers, which announce a slider's value as it moves. */
function spoken(panel: Panel, time: number): string {
  return panel.traces.map((trace) => `${trace.label} ${figuresAt(trace, panel.unit, time).value}`).join(", ");
}

/** A stack's empty ends would read as a total of 0, so they count as gaps too. */
function gapsOf(panel: Panel, rows: Span[], { from, to }: Span): Span[] {
  return gapsBetween(panel.stacked ? [{ from, to: from }, ...rows, { from: to, to }] : rows);
}

export function Chart({ panel, viewport, faults, marks, when, highlight, children }: ChartProps) {
  const { whole, view, cursor } = viewport;
  const { selection, handlers } = usePointer(viewport);
  const guide = useGuide(panel.guide);
  const rows = useMemo(() => sharedRows(panel.traces), [panel]);
  const top = useMemo(() => scaleTop(panel, view), [panel, view]);
  const gaps = useMemo(() => gapsOf(panel, rows, whole).filter((gap) => overlap(gap, view) > 0), [panel, whole, view]);
  const blank = useMemo(() => panel.traces.every((trace) => peakIn(trace, whole) === null), [panel, whole]);
  const area = {
    inset: `${MARGIN.top}px ${MARGIN.right}px auto ${MARGIN.left}px`,
    height: `${areaHeight(panel)}px`,
  };

  return (
    <section class="panel" data-panel={panel.id} aria-labelledby={`${panel.id}-title`}>
      <div class="panel-side">
        <div class="panel-head">
          <h3 id={`${panel.id}-title`}>
            {panel.title} {panel.note && <span class="tag">{panel.note}</span>}
          </h3>
          {guide.button}
        </div>
        {!blank && <Legend panel={panel} view={view} cursor={cursor} />}
      </div>
      {blank ? (
        <p class="blank">
          <Prose text={panel.whyBlank ? `No readings: ${panel.whyBlank}.` : "No readings."} />
        </p>
      ) : (
        <div class="plot">
          <Canvas panel={panel} view={view} top={top} />
          <div
            class="area"
            style={area}
            tabIndex={0}
            role="slider"
            aria-label={`${panel.title} over time`}
            aria-describedby="chart-keys"
            aria-valuemin={whole.from}
            aria-valuemax={whole.to}
            aria-valuenow={cursor ?? view.from}
            aria-valuetext={cursor === null ? "no cursor" : `${when}: ${spoken(panel, cursor)}`}
            onKeyDown={(event) => onChartKey(event, viewport, rows)}
            {...handlers}
          >
            {highlight && <Highlight view={view} stretch={highlight} />}
            {gaps.map((gap) => (
              <div key={gap.from} class="gap" style={across(view, gap)}>
                <span>not sampled</span>
              </div>
            ))}
            {marks.map(({ time }, i) => (
              <div key={i} class="mark-line" style={{ left: cssPercent(fractionOf(view, time)) }} />
            ))}
            {faults.map(({ time, text }, i) => (
              <div
                key={i}
                class="mark"
                style={{ left: cssPercent(fractionOf(view, time)) }}
                title={withoutBackticks(text)}
              >
                <Icon name="alert" />
              </div>
            ))}
            {selection && (
              <div class="selection" style={across(view, selection)}>
                {duration(length(selection))}
              </div>
            )}
            {cursor !== null && <Cursor panel={panel} view={view} top={top} time={cursor} />}
          </div>
        </div>
      )}
      {guide.text}
      {children}
    </section>
  );
}
