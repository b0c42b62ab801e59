// A plot's geometry, shared by the canvas and by what lies over it.
import { clamp, cssPercent, most } from "../numbers";
import type { Panel, Span } from "./model";
import { fractionOf, peakIn, piledUp } from "./rows";

/** Pixels around the plotting area. They are the same in every panel, so that an instant lines up in all of them. */
export const MARGIN = { top: 8, right: 14, bottom: 26, left: 66 };

const AREA_HEIGHT = 96;
const LANE_HEIGHT = 26;
/** A stacked chart grows with its legend. */
const LAYER_HEIGHT = 20;
/** The part of a lane that a full reading fills. */
const LANE_FILL = 0.82;
/** Keeps a limit's line clear of the edge. */
const HEADROOM = 1.07;

export function areaHeight(panel: Panel): number {
  if (panel.stacked) return Math.max(AREA_HEIGHT, panel.traces.length * LAYER_HEIGHT);
  return panel.lanes ? panel.traces.length * LANE_HEIGHT : AREA_HEIGHT;
}

/** The y scale runs from 0 to this. */
export function scaleTop(panel: Panel, view: Span): number {
  if (panel.lanes) return panel.traces.length;
  const traces = panel.stacked ? piledUp(panel.traces) : panel.traces;
  const drawn = [...traces, ...panel.limits.filter((limit) => !limit.offScale)];
  return Math.max(panel.unit.reach, most(drawn.map((trace) => peakIn(trace, view))) ?? 0) * HEADROOM;
}

/** Where a reading of the panel's `index`th trace lies on the y scale. */
export function scaled(panel: Panel, index: number, value: number): number {
  return panel.lanes ? panel.traces.length - 1 - index + (value / panel.unit.reach) * LANE_FILL : value;
}

/** The CSS that puts a stretch in its place over a plot. */
export function across(view: Span, span: Span) {
  const left = clamp(fractionOf(view, span.from), 0, 1);
  return { left: cssPercent(left), width: cssPercent(clamp(fractionOf(view, span.to), 0, 1) - left) };
}
