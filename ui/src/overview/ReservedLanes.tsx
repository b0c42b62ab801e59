// Reservations have an axis of their own, since one that is a week away would squeeze today's jobs into a sliver.
import { epoch } from "../api/jobs";
import type { Reservation } from "../api/types";
import { most } from "../numbers";
import { MINUTE } from "../text/time";
import { reservedFor, reservedWhen } from "./reservations";
import { Axis, barPlace, SHORTEST_BAR_PIXELS, Track, useScale } from "./Track";

export function ReservedLanes({ reservations, now }: { reservations: Reservation[]; now: number }) {
  const span = { from: now, to: most([now + MINUTE, ...reservations.map(({ until }) => epoch(until))]) ?? now };
  const scale = useScale(span);
  const gpus = [...new Set(reservations.flatMap((one) => one.gpus))].sort((a, b) => a - b);

  function bar(one: Reservation) {
    const from = Math.max(epoch(one.from), now);
    const to = Math.max(epoch(one.until), from + SHORTEST_BAR_PIXELS * scale.pixel);
    const text = `Reserved for ${reservedFor(one)}, ${reservedWhen(one, now)}`;
    return (
      <span
        key={one.from}
        class="bar kept"
        style={barPlace({ from, to }, span, 0)}
        role="img"
        title={text}
        aria-label={text}
      >
        <bdi>{reservedFor(one)}</bdi>
      </span>
    );
  }

  return (
    <div class="lanes" tabIndex={0} role="group" aria-label="Reservations, by GPU">
      <h3>
        Reservations <span class="muted">from now on</span>
      </h3>
      <Axis scale={scale} />
      {gpus.map((gpu) => (
        <Track key={gpu} label={`GPU ${gpu}`} rows={1} scale={scale}>
          {reservations.filter((one) => one.gpus.includes(gpu)).map(bar)}
        </Track>
      ))}
    </div>
  );
}
