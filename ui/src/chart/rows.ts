// Reading a trace by time.
import type { Reading } from "../api/types";
import { most, ratio, sum } from "../numbers";
import type { Span, Trace } from "./model";

/** Rows this close together touch: their times were rounded on the way here. */
const SLACK_SECONDS = 0.02;

export const length = (span: Span) => span.to - span.from;
export const middle = (span: Span) => (span.from + span.to) / 2;
export const touches = (row: Span, next: Span) => next.from - row.to <= SLACK_SECONDS;
export const overlap = (a: Span, b: Span) => Math.min(a.to, b.to) - Math.max(a.from, b.from);

/** Where `time` lies in `view`, from 0 to 1. */
export const fractionOf = (view: Span, time: number) => (time - view.from) / length(view);

/** The index of the row that covers `time`, or -1 in a gap. */
export function rowAt(rows: Span[], time: number): number {
  let [index, end] = [-1, rows.length];
  while (end - index > 1) {
    const probe = (index + end) >> 1;
    if ((rows[probe]?.from ?? Infinity) <= time) index = probe;
    else end = probe;
  }
  return time <= (rows[index]?.to ?? -Infinity) + SLACK_SECONDS ? index : -1;
}

/** One run of rows over all the time that any of `owners` covers: nodes and jobs each sample on their own clock. */
export function sharedRows(owners: { rows: Span[] }[]): Span[] {
  const runs = [...new Set(owners.map(({ rows }) => rows))];
  if (runs.length <= 1) return runs[0] ?? [];
  const shared: Span[] = [];
  let reached = -Infinity;
  for (const row of runs.flat().sort((a, b) => a.from - b.from)) {
    const last = shared.at(-1);
    if (!last || middle(row) >= last.to) {
      if (last && row.from <= reached) last.to = row.from;
      shared.push({ ...row });
    }
    reached = Math.max(reached, row.to);
  }
  return shared;
}

export function gapsBetween(rows: Span[]): Span[] {
  return rows.flatMap((row, i) => {
    const next = rows[i + 1];
    return next && !touches(row, next) ? [{ from: row.to, to: next.from }] : [];
  });
}

/** Weighted by time, since rows differ in length. */
export function meanIn(trace: Trace, view: Span): Reading {
  let total = 0;
  let seconds = 0;
  trace.rows.forEach((row, i) => {
    const value = trace.values[i] ?? null;
    const weight = overlap(row, view);
    if (value === null || weight <= 0) return;
    total += value * weight;
    seconds += weight;
  });
  return ratio(total, seconds);
}

/** Each of a stacked panel's traces with those below it added, which is where its upper edge lies. */
export function piledUp(traces: Trace[]): Trace[] {
  let below: Reading[] = [];
  return traces.map((trace) => {
    const values = trace.values.map((value, row) => sum([value, below[row]]));
    below = values;
    return { ...trace, values };
  });
}

export function peakIn(trace: Trace, view: Span): Reading {
  return most(trace.rows.map((row, i) => (overlap(row, view) > 0 ? (trace.band?.high[i] ?? trace.values[i]) : null)));
}
