// Arithmetic that skips missing readings, and gives `null` when there are none.
import type { Reading } from "./api/types";

type Readings = readonly (Reading | undefined)[];

export const known = (values: Readings) => values.filter((value) => typeof value === "number");

function fold(values: Readings, combine: (a: number, b: number) => number): Reading {
  const numbers = known(values);
  return numbers.length > 0 ? numbers.reduce((a, b) => combine(a, b)) : null;
}

export const sum = (values: Readings) => fold(values, (a, b) => a + b);
export const least = (values: Readings) => fold(values, Math.min);
export const most = (values: Readings) => fold(values, Math.max);
export const mean = (values: Readings) => ratio(sum(values), known(values).length);

export function ratio(part: Reading, whole: Reading): Reading {
  return part === null || !whole ? null : part / whole;
}

export const clamp = (value: number, low: number, high: number) => Math.min(Math.max(value, low), high);

/** A fraction as a CSS length. */
export const cssPercent = (fraction: number) => `${(fraction * 100).toFixed(3)}%`;
