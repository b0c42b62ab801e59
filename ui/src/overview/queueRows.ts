import type { QueueEntry } from "../api/types";

/** "e17" for the task "e17_4". Any other id stays as it is. */
const arrayOf = (id: string | null) => id?.replace(/_\d+$/, "") ?? null;

/**
 * The daemon lists an array's next few tasks singly, and they would push everybody else out of sight. Neighbours of one
 * array therefore become one entry, with the place, reason and start of the first.
 */
export function foldArrays(queue: QueueEntry[]): QueueEntry[] {
  const rows: QueueEntry[] = [];
  for (const entry of queue) {
    const id = arrayOf(entry.id);
    const last = rows.at(-1);
    if (id !== null && last && arrayOf(last.id) === id) {
      rows[rows.length - 1] = { ...last, id, tasks: last.tasks + entry.tasks };
    } else {
      rows.push(entry);
    }
  }
  return rows;
}
