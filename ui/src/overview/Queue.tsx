import { useState } from "preact/hooks";
import { epoch, jobPageLink } from "../api/jobs";
import type { Machine, QueueEntry } from "../api/types";
import { duration, fullTime } from "../text/time";
import { askedBytes, count, MISSING, plural } from "../text/units";
import { JobName } from "../widgets/JobName";
import { Prose } from "../widgets/Prose";
import { foldArrays } from "./queueRows";
import { ANOTHER_USER } from "./reservations";

const FIRST_ROWS = 5;
const MORE_ROWS = 50;

function wants({ gpus, fraction_bytes: fraction, time_seconds: time }: QueueEntry): string {
  const whole = gpus === 0 ? "CPU only" : plural(gpus, "GPU");
  const room = fraction === null ? whole : `${gpus} × ${askedBytes(fraction)}`;
  return time === null ? room : `${room} for ${duration(time)}`;
}

function Start({ entry, now }: { entry: QueueEntry; now: number }) {
  // Private pages leave out another user's estimate, though there may be one.
  if (!entry.user) return <>{MISSING}</>;
  if (entry.estimated_start === null) return <span class="muted">no estimate</span>;
  const start = epoch(entry.estimated_start);
  const which = entry.tasks > 1 && "the first ";
  if (start <= now) return <>{which}now</>;
  const [word, basis] =
    entry.estimate_basis === "earlier-runs" ? ["in about", "earlier runs"] : ["within", "time limits"];
  return (
    <>
      <time dateTime={entry.estimated_start} title={fullTime(start)}>
        {which}
        {word} {duration(Math.ceil(start - now))}
      </time>{" "}
      <small class="muted">from {basis}</small>
    </>
  );
}

function Row({ entry, now }: { entry: QueueEntry; now: number }) {
  const { place, id, name, user, tasks, since, reason } = entry;
  return (
    <tr>
      <td data-column="place">{place}</td>
      <td data-column="job">
        {id ? (
          <a href={jobPageLink({ id })}>
            <JobName job={{ id, name }} />
          </a>
        ) : (
          <bdi>{user ? name : MISSING}</bdi>
        )}{" "}
        {tasks > 1 && <small class="muted">{plural(tasks, "task")}</small>}
      </td>
      <td data-column="user">{user || <span class="muted">{ANOTHER_USER}</span>}</td>
      <td data-column="wants" data-label="Wants">
        {wants(entry)}
      </td>
      <td data-column="waited" data-label="Waited">
        {duration(Math.floor(now - epoch(since)))}
      </td>
      <td data-column="start" data-label="Starts">
        <Start entry={entry} now={now} />
      </td>
      <td data-column="why" data-label="Why">
        {reason ? <Prose text={reason} /> : MISSING}
      </td>
    </tr>
  );
}

/** Shows nothing while nobody waits. */
export function Queue({ machine }: { machine: Machine }) {
  const queue = foldArrays(machine.queue ?? []);
  const [rows, setRows] = useState(FIRST_ROWS);
  if (queue.length === 0) return null;
  const jobs = queue.reduce((total, { tasks }) => total + tasks, 0);
  const shown = queue.slice(0, rows);
  const hidden = queue.length - shown.length;
  return (
    <section class="part" aria-labelledby="queue-title">
      <div class="part-head">
        <h2 id="queue-title">Queue</h2>
        <p class="muted">{plural(jobs, "job")} waiting</p>
      </div>
      <div class="card">
        <div class="scroller">
          <table class="queue" aria-label="Queue">
            <thead>
              <tr>
                {["Place", "Job", "User", "Wants", "Waited", "Starts", "Why"].map((title) => (
                  <th key={title}>{title}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {shown.map((entry) => (
                <Row key={entry.place} entry={entry} now={epoch(machine.time)} />
              ))}
            </tbody>
          </table>
        </div>
        {shown.some((entry) => entry.user && entry.estimated_start === null) && (
          <p class="queue-foot muted">
            A start can be estimated only if the jobs ahead have a time limit (<code>--time</code>) or earlier runs of
            the same name.
          </p>
        )}
        {queue.length > FIRST_ROWS && (
          <p class="queue-foot">
            <button class="link" onClick={() => setRows(hidden > 0 ? rows + MORE_ROWS : FIRST_ROWS)}>
              {hidden > 0 ? `Show ${count(Math.min(hidden, MORE_ROWS))} more` : "Show fewer"}
            </button>
            {hidden > MORE_ROWS && <span class="muted"> of {count(hidden)}</span>}
          </p>
        )}
      </div>
    </section>
  );
}
