import { useMemo } from "preact/hooks";
import { MISSING } from "../text/units";
import type { Limit, Panel, Span, Trace, Unit } from "./model";
import { meanIn, peakIn, rowAt } from "./rows";

interface Figures {
  value: string;
  detail?: string;
}

export function figuresAt(trace: Trace, { format }: Unit, time: number): Figures {
  const row = rowAt(trace.rows, time);
  const value = trace.values[row] ?? null;
  if (value === null) return { value: MISSING, detail: row < 0 ? "not sampled" : "no reading" };
  const low = format(trace.band?.low[row] ?? value);
  const high = format(trace.band?.high[row] ?? value);
  return { value: format(value), detail: low === high ? undefined : `${low} to ${high}` };
}

function figuresIn(trace: Trace, { format }: Unit, view: Span): Figures {
  const mean = meanIn(trace, view);
  if (mean === null) return { value: MISSING, detail: "no reading" };
  return { value: format(mean), detail: `peak ${format(peakIn(trace, view))}` };
}

export function Swatch({ trace }: { trace: Pick<Limit, "colour" | "dash" | "prominent"> }) {
  return (
    <svg class="swatch" viewBox="0 0 22 8" aria-hidden="true">
      {trace.prominent && <path d="M0 4h22" stroke="var(--limit-edge)" stroke-width="5" />}
      <path
        d="M0 4h22"
        stroke={`var(--${trace.colour})`}
        stroke-width={trace.prominent ? 3 : 2}
        stroke-dasharray={trace.dash?.join(" ")}
      />
    </svg>
  );
}

/** The sign of a filled area, where `Swatch` is that of a line. */
export function Patch({ colour }: { colour: string }) {
  return <i class="patch" style={{ background: `var(--${colour})` }} />;
}

/** Each line's reading at the cursor; without one, its mean and peak over the view. */
export function Legend({ panel, view, cursor }: { panel: Panel; view: Span; cursor: number | null }) {
  const { traces, limits, unit } = panel;
  const overView = useMemo(() => traces.map((trace) => figuresIn(trace, unit, view)), [traces, unit, view]);
  const figures = cursor === null ? overView : traces.map((trace) => figuresAt(trace, unit, cursor));
  const limitNow = (limit: Limit) =>
    (cursor === null ? null : limit.values[rowAt(limit.rows, cursor)]) ?? peakIn(limit, view);

  return (
    <ul class={`legend ${traces.length > 2 || panel.stacked ? "dense" : ""}`}>
      {traces.map((trace, i) => (
        <li key={trace.label} class={trace.faint ? "trace faint" : "trace"}>
          {panel.stacked ? <Patch colour={trace.colour} /> : <Swatch trace={trace} />}
          <span>{trace.label}</span>
          <b>{figures[i]?.value}</b>
          <small>{figures[i]?.detail}</small>
        </li>
      ))}
      {limits.map((limit) => (
        <li key={limit.label} class="limit">
          <Swatch trace={limit} />
          <span>{limit.label}</span>
          <b>{unit.format(limitNow(limit))}</b>
          {limit.offScale && <small>above the chart</small>}
        </li>
      ))}
    </ul>
  );
}
