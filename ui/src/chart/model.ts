// What a chart shows. Times are seconds since the job's start, and each trace has its own rows, so that traces of
// different nodes or jobs can share a chart.
import type { Reading } from "../api/types";
import type { Format } from "../text/units";

export interface Span {
  from: number;
  to: number;
}

export interface Trace {
  label: string;
  /** The name of a CSS variable. */
  colour: string;
  /** Tells traces apart without colour. */
  dash?: number[];
  /** Shaded below its line, even in a chart that it shares. */
  filled?: boolean;
  /** Not what the chosen finding is about. */
  faint?: boolean;
  rows: Span[];
  values: Reading[];
  /** The extremes that each value stands for. */
  band?: { low: Reading[]; high: Reading[] };
}

export interface Limit extends Trace {
  /** Drawn bold and yellow. */
  prominent?: boolean;
  /** Too far above the readings to share their scale; it appears in the legend only. */
  offScale?: boolean;
}

export interface Unit {
  format: Format;
  /** For the axis, where the unit's name may not fit. */
  tick?: Format;
  /** Ticks fall on powers of two. */
  binary?: boolean;
  /** The axis reaches at least this far, so that noise near zero does not look like work. */
  reach: number;
}

export interface Panel {
  id: string;
  title: string;
  /** Its heading in docs/reference/charts.md. */
  guide: string;
  note?: string;
  /** Why it has no readings, where that is known. */
  whyBlank?: string;
  unit: Unit;
  traces: Trace[];
  limits: Limit[];
  /** Each trace gets a strip of its own, from 0 to the unit's reach. */
  lanes?: boolean;
  /** The traces are parts of a whole, and lie on top of each other, the first at the bottom. They share their rows. */
  stacked?: boolean;
}

export interface Mark {
  time: number;
  text: string;
}
