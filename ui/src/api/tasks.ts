// The tasks of a submitted array, which the API groups by state.
import { count } from "../text/units";
import { hasFailed, stateWord } from "./jobs";
import type { TaskGroup } from "./types";

export const taskCount = (groups: TaskGroup[]) => groups.reduce((total, group) => total + group.count, 0);

/** Whether the tasks ended without success, and not because somebody cancelled them. */
export const wentWrong = (group: TaskGroup) => hasFailed(group) && group.state !== "cancelled";

const AFTER_FAILURES = ["running", "waiting", "cancelled", "ended", "succeeded"];

export function failedFirst(groups: TaskGroup[]): TaskGroup[] {
  // A failure is not in the list, so its place is -1.
  return [...groups].sort((a, b) => AFTER_FAILURES.indexOf(a.state) - AFTER_FAILURES.indexOf(b.state));
}

/** "2 failed, 28 succeeded" */
export function taskTally(groups: TaskGroup[]): string {
  return failedFirst(groups)
    .map((group) => `${count(group.count)} ${stateWord(group.state)}`)
    .join(", ");
}

/** The numbers of the group's first `most` tasks. */
export function firstTasks({ tasks }: TaskGroup, most: number): number[] {
  const numbers: number[] = [];
  for (const piece of tasks.split(",")) {
    const [first = 0, last = first, step = 1] = piece.split(/[-:]/).map(Number);
    for (let task = first; task <= last && numbers.length < most; task += step) numbers.push(task);
  }
  return numbers;
}
