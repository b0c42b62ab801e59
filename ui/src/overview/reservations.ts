// A reservation in words, for the cards and the timeline.
import { epoch } from "../api/jobs";
import type { Reservation } from "../api/types";
import { day, minuteOfDay, shortTime } from "../text/time";

/** Stands for a name that private pages leave out. */
export const ANOTHER_USER = "another user";

/** "alice (r3 deadline)" */
export function reservedFor({ user, id, name }: Reservation): string {
  return user ? `${user} (${`${id} ${name}`.trim()})` : ANOTHER_USER;
}

/** "4 Jan, 09:00 to 17:00", or "until 4 Jan, 17:00" once it has begun. */
export function reservedWhen(reservation: Reservation, now: number): string {
  const [from, until] = [epoch(reservation.from), epoch(reservation.until)];
  if (from <= now) return `until ${shortTime(until)}`;
  return `${shortTime(from)} to ${day(from) === day(until) ? minuteOfDay(until) : shortTime(until)}`;
}
