// Adding up a profile's samples.
import type { CodeShare, Profile, StackFrame, StackSample } from "../api/types";
import type { Span } from "../chart/model";
import { length, overlap } from "../chart/rows";
import { sum } from "../numbers";

/** A stack, outermost frame first, and the time that threads spent in it. */
export interface TimedStack {
  kind: string;
  frames: StackFrame[];
  seconds: number;
}

export const ALL_TIME: Span = { from: -Infinity, to: Infinity };

export const isOwn = (frame: StackFrame) => frame.library === "" && frame.file !== "";

export const fileName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export const totalSeconds = (stacks: TimedStack[]) => sum(stacks.map(({ seconds }) => seconds)) ?? 0;

/** The wanted samples within `stretch`, in epoch seconds. A slice that lies partly inside counts for that part. */
export function stacksIn(profile: Profile, stretch: Span, isWanted: (sample: StackSample) => boolean): TimedStack[] {
  const totals = new Map<number, number>();
  for (const slice of profile.slices) {
    const inside = overlap(slice, stretch);
    if (inside <= 0) continue;
    for (const { stack, seconds } of slice.samples.filter(isWanted)) {
      totals.set(stack, (totals.get(stack) ?? 0) + (seconds * inside) / length(slice));
    }
  }
  return [...totals].flatMap(([place, seconds]) => {
    const stack = profile.stacks[place];
    if (!stack || seconds <= 0) return [];
    return { kind: stack.kind, frames: stack.frames.flatMap((frame) => profile.frames[frame] ?? []), seconds };
  });
}

/** Whether a line of the user's code was seen in workers and never in a main thread. */
export function isWorkersLine(profile: Profile, { file, line }: CodeShare): boolean {
  const isSeen = (inWorkers: boolean) =>
    stacksIn(profile, ALL_TIME, ({ worker }) => Boolean(worker) === inWorkers).some(({ frames }) =>
      frames.some((frame) => frame.file === file && frame.line === line),
    );
  return isSeen(true) && !isSeen(false);
}

/** Each stack counts for the innermost line of the user's code in it. The largest share of all the stacks comes first. */
export function ownLines(stacks: TimedStack[]): CodeShare[] {
  const total = totalSeconds(stacks);
  const lines = new Map<string, CodeShare>();
  for (const { frames, seconds } of stacks) {
    const frame = frames.findLast(isOwn);
    if (!frame) continue;
    const key = JSON.stringify([frame.file, frame.function, frame.line]);
    lines.set(key, { ...frame, share: (lines.get(key)?.share ?? 0) + seconds / total });
  }
  return [...lines.values()].sort((a, b) => b.share - a.share);
}
