// From the API's columns to the lines of a chart.
import type { Columns, Reading } from "../api/types";
import type { Limit, Span, Trace } from "../chart/model";
import { middle, rowAt, sharedRows } from "../chart/rows";
import { least, mean, most, sum } from "../numbers";

/** Something with readings: the job on one node, one of its GPUs, or several of these as one. */
export interface Source extends Pick<Trace, "label" | "rows" | "faint" | "filled"> {
  columns: Columns;
  node?: string;
}

/** For lines that share a chart. Each differs in both colour and dash, and none is yellow. */
export const LOOKS = [
  { colour: "line-1" },
  { colour: "line-2", dash: [6, 3] },
  { colour: "line-3", dash: [2, 2] },
  { colour: "line-4", dash: [9, 3, 2, 3] },
] satisfies [object, object, ...object[]];

/** More lines than this in one chart cannot be told apart. */
export const MOST_LINES = LOOKS.length;

export function trace({ columns, ...source }: Source, column: string, colour: string): Trace {
  const values = columns[column] ?? [];
  const low = columns[`${column}_min`];
  const high = columns[`${column}_max`];
  return { ...source, colour, values, band: low && high && { low, high } };
}

export const distinct = (traces: Trace[]): Trace[] => traces.map((each, i) => ({ ...each, ...LOOKS[i % MOST_LINES] }));

type Combine = typeof mean;

/** For each of `rows`, one figure from what `owners` read at that time. */
function combined<T extends { rows: Span[] }>(
  rows: Span[],
  owners: T[],
  values: (owner: T) => Reading[] | undefined,
  combine: Combine,
) {
  return rows.map((row) => combine(owners.map((owner) => values(owner)?.[rowAt(owner.rows, middle(row))])));
}

/** For each of `rows`, the extreme of `own` rows within it. Nodes' rows differ in length, and none may be skipped. */
function extremesOn(rows: Span[], own: Span[], values: Reading[] = [], extreme: Combine): Reading[] {
  const found = rows.map((row) => values[rowAt(own, middle(row))] ?? null);
  own.forEach((row, i) => {
    const place = rowAt(rows, middle(row));
    if (place >= 0) found[place] = extreme([found[place], values[i]]);
  });
  return found;
}

/** A band around several traces, from each one's own extremes. */
function bandAround(rows: Span[], group: Trace[], low: Combine, high: Combine) {
  const edge = (side: "low" | "high", own: Combine, across: Combine) => {
    const each = group.map((line) => extremesOn(rows, line.rows, line.band?.[side] ?? line.values, own));
    return rows.map((_, row) => across(each.map((values) => values[row])));
  };
  return { low: edge("low", least, low), high: edge("high", most, high) };
}

/**
 * Several sources as one. The band of a mean reaches the extremes of any source. That of a sum reaches the sum of their
 * extremes, as a job's peak RAM does.
 */
export function merged(sources: Source[], how: "mean" | "sum"): Pick<Source, "rows" | "columns"> {
  const rows = sharedRows(sources);
  const [value, lowest, highest] = how === "sum" ? [sum, sum, sum] : [mean, least, most];
  const names = new Set(sources.flatMap(({ columns }) => Object.keys(columns)));
  const columns: Columns = {};
  for (const name of [...names].filter((each) => !/_(min|max)$/.test(each))) {
    columns[name] = combined(rows, sources, (source) => source.columns[name], value);
    if (sources.length === 1 && !names.has(`${name}_max`)) continue;
    const lines = sources.map((source) => trace(source, name, ""));
    const { low, high } = bandAround(rows, lines, lowest, highest);
    columns[`${name}_min`] = low;
    columns[`${name}_max`] = high;
  }
  return { rows, columns };
}

/** Their mean, in a band from the lowest of them to the highest. */
export function averaged(group: Trace[]): Trace[] {
  const [first] = group;
  if (!first || group.length === 1) return group;
  const rows = sharedRows(group);
  const band = bandAround(rows, group, least, most);
  const label = `mean of ${group.length}${first.faint ? " others" : ""}`;
  return [{ ...first, label, rows, values: combined(rows, group, (each) => each.values, mean), band }];
}

/** One column of every source, in the form that stays readable for that many. A finding's GPUs are kept apart. */
export function traces(sources: Source[], column: string, colour: string): Trace[] {
  const all = sources.map((source) => trace(source, column, colour));
  const groups = [all.filter(({ faint }) => !faint), all.filter(({ faint }) => faint)];
  const lines = all.length > MOST_LINES ? groups.flatMap(averaged) : all;
  return lines.length > 1 ? distinct(lines) : lines;
}

/** One part of a stacked chart. */
export interface Layer {
  column: string;
  label: string;
  colour: string;
}

/**
 * The traces of a stacked chart, over the rows in which any of its columns was read. The columns are parts of one whole,
 * so within such a row a part without a reading took nothing.
 */
export function layers(sources: Source[], parts: Layer[], how: "mean" | "sum"): Trace[] {
  const read = sources.map(({ label, rows, columns }) => {
    const isRead = (row: number) => parts.some(({ column }) => typeof columns[column]?.[row] === "number");
    const places = [...rows.keys()].filter(isRead);
    return {
      label,
      rows: places.flatMap((row) => rows[row] ?? []),
      columns: Object.fromEntries(
        parts.map(({ column }) => [column, places.map((row) => columns[column]?.[row] ?? 0)]),
      ),
    };
  });
  const { rows, columns } = merged(read, how);
  if (rows.length === 0) return [];
  return parts.map(({ column, label, colour }) => ({ label, colour, rows, values: columns[column] ?? [] }));
}

/** A line for each different limit: equal cards share one. */
export function limits(sources: Source[], column: string, label: string): Limit[] {
  const byLevel = new Map<Reading, Trace>();
  for (const source of sources) {
    const line = { ...trace(source, column, "muted"), band: undefined };
    const level = most(line.values);
    const earlier = byLevel.get(level);
    if (level === null) continue;
    if (!earlier) {
      byLevel.set(level, line);
      continue;
    }
    // Where one source has no reading, the shared line goes on with another's.
    const rows = sharedRows([earlier, line]);
    const values = combined(rows, [earlier, line], (each) => each.values, most);
    byLevel.set(level, { ...line, rows, values, label: `${earlier.label}, ${line.label}` });
  }
  return [...byLevel.values()].map((line) => ({
    ...line,
    dash: [4, 4],
    label: byLevel.size > 1 ? `${label} of ${line.label}` : label,
  }));
}
