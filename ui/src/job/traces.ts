// From the API's columns to the lines of a chart.
import type { Columns, Reading } from "../api/types";
import type { Limit, Span, Trace } from "../chart/model";
import { middle, rowAt, sharedRows } from "../chart/rows";
import { least, mean, most } from "../numbers";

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

export type Combine = typeof mean;

/** For each of `rows`, one figure from what `owners` read at that time. */
function combined<T extends { rows: Span[] }>(
  rows: Span[],
  owners: T[],
  values: (owner: T) => Reading[] | undefined,
  combine: Combine,
) {
  return rows.map((row) => combine(owners.map((owner) => values(owner)?.[rowAt(owner.rows, middle(row))])));
}

/** Several sources as one. It has no extremes, since those of its parts need not coincide. */
export function merged(sources: Source[], combine: Combine): Pick<Source, "rows" | "columns"> {
  const rows = sharedRows(sources);
  const names = new Set(
    sources.flatMap(({ columns }) => Object.keys(columns)).filter((name) => !/_(min|max)$/.test(name)),
  );
  const column = (name: string) => combined(rows, sources, ({ columns }) => columns[name], combine);
  return { rows, columns: Object.fromEntries([...names].map((name) => [name, column(name)])) };
}

/** Their mean, in a band from the lowest of them to the highest. */
export function averaged(group: Trace[]): Trace[] {
  const [first] = group;
  if (!first || group.length === 1) return group;
  const rows = sharedRows(group);
  const band = {
    low: combined(rows, group, (each) => each.band?.low ?? each.values, least),
    high: combined(rows, group, (each) => each.band?.high ?? each.values, most),
  };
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

/** A line for each different limit: equal cards share one. */
export function limits(sources: Source[], column: string, label: string): Limit[] {
  const byLevel = new Map<Reading, Trace>();
  for (const source of sources) {
    const line = trace(source, column, "muted");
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
