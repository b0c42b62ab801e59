// The last lines of a GPU's card: what can be booked, whom the GPU is kept for, and its reservations.
import { epoch, jobPageLink } from "../api/jobs";
import type { GpuNow, KeptFor, Machine } from "../api/types";
import { shortTime } from "../text/time";
import { bytes, plural } from "../text/units";
import { ANOTHER_USER, reservedFor, reservedWhen } from "./reservations";

/** The timeline has them all. */
const MOST_RESERVATIONS = 2;

function Waiter({ kept: { user, name, job_id: id } }: { kept: KeptFor }) {
  if (!user) return <>{ANOTHER_USER}</>;
  return (
    <>
      <bdi>{user}</bdi>’s waiting job {id && <a href={jobPageLink({ id })}>{id}</a>} <bdi>{name}</bdi>
    </>
  );
}

function Bookable({ gpu, until }: { gpu: GpuNow; until?: string }) {
  const limit = until ? ` for a job that ends by ${shortTime(epoch(until))}` : "";
  if (gpu.state === "free") return <p class="muted">Ready to book{limit}.</p>;
  if (gpu.state !== "booked" || !gpu.bookable_bytes) return null;
  return (
    <p>
      {bytes(gpu.bookable_bytes)} left to book{limit}.
    </p>
  );
}

export function Outlook({ gpu, machine }: { gpu: GpuNow; machine: Machine }) {
  const now = epoch(machine.time);
  const reservations = (machine.reservations ?? [])
    .filter(({ uuids }) => gpu.uuid !== null && uuids.includes(gpu.uuid))
    .sort((a, b) => epoch(a.from) - epoch(b.from));
  const next = reservations.find(({ from }) => epoch(from) > now);
  const isReservedNow = reservations.some(({ from }) => epoch(from) <= now);
  const kept = gpu.kept_for;
  const unlisted = reservations.length - MOST_RESERVATIONS;
  return (
    <div class="outlook">
      {!kept && <Bookable gpu={gpu} until={next?.from} />}
      {/* A cluster view knows that a GPU is kept, but not for whom. */}
      {!kept && gpu.state === "kept" && <p class="kept">Kept for a waiting job or a reservation.</p>}
      {kept && !isReservedNow && (
        <p class="kept">
          {gpu.state === "kept" ? "Kept" : "The rest is kept"} for <Waiter kept={kept} />.
        </p>
      )}
      {kept?.open_until && (
        <p class="muted">A job that ends by {shortTime(epoch(kept.open_until))} can still book it.</p>
      )}
      {reservations.slice(0, MOST_RESERVATIONS).map((one) => (
        <p key={one.from} class={epoch(one.from) <= now ? "kept" : "muted"}>
          Reserved for <bdi>{reservedFor(one)}</bdi>, {reservedWhen(one, now)}.
        </p>
      ))}
      {unlisted > 0 && <p class="muted">And {plural(unlisted, "later reservation")}.</p>}
    </div>
  );
}
