// The parts that the timeline's lanes of jobs and of reservations have in common.
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import type { Span } from "../chart/model";
import { fractionOf, length } from "../chart/rows";
import { cssPercent } from "../numbers";
import { useWidth } from "../widgets/useSize";
import { ticksOf } from "./lanes";

export const SHORTEST_BAR_PIXELS = 5;
const TICK_PIXELS = 80;

/** Fits `span` to the width of the `Axis` that is given the result. `pixel` is the seconds in one pixel. */
export function useScale(span: Span) {
  const axis = useRef<HTMLDivElement>(null);
  const width = useWidth(axis) || 1000;
  const ticks = ticksOf(span, Math.max(width / TICK_PIXELS, 2)).map((tick) => ({
    ...tick,
    left: cssPercent(fractionOf(span, tick.time)),
  }));
  return { axis, ticks, pixel: length(span) / width };
}

type Scale = ReturnType<typeof useScale>;

export function barPlace(bar: Span, span: Span, row: number) {
  return { left: cssPercent(fractionOf(span, bar.from)), width: cssPercent(length(bar) / length(span)), "--row": row };
}

export function Axis({ scale }: { scale: Scale }) {
  return (
    <div class="lane axis" aria-hidden="true">
      <span />
      <div class="track" ref={scale.axis}>
        {scale.ticks.map(({ time, label, left }) => (
          <span key={time} style={{ left }}>
            {label}
          </span>
        ))}
      </div>
    </div>
  );
}

interface TrackProps {
  label: string;
  rows: number;
  scale: Scale;
  /** The bars. */
  children: ComponentChildren;
}

export function Track({ label, rows, scale, children }: TrackProps) {
  return (
    <div class="lane">
      <span title={label}>{label}</span>
      <div class="track" style={{ "--rows": rows }}>
        {scale.ticks.map(({ time, left }) => (
          <i key={time} style={{ left }} />
        ))}
        {children}
      </div>
    </div>
  );
}
