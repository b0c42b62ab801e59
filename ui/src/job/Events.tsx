import { epoch, isFault } from "../api/jobs";
import type { JobEvent } from "../api/types";
import { fullTime } from "../text/time";
import { plural } from "../text/units";
import { Icon } from "../widgets/Icon";
import { Prose } from "../widgets/Prose";

/** A failing GPU can report errors by the hundred; more than this are folded away. */
const OPEN_EVENTS = 4;

export function Events({ events }: { events: JobEvent[] }) {
  const list = (
    <ul aria-label="Events">
      {events.map((event, i) => (
        <li key={i} class={isFault(event) ? "fault" : undefined}>
          <Icon name={isFault(event) ? "alert" : "info"} />
          <time dateTime={event.time}>{fullTime(epoch(event.time))}</time>
          <span>
            <Prose text={event.text} />
          </span>
        </li>
      ))}
    </ul>
  );
  if (events.length <= OPEN_EVENTS) return <div class="card events">{list}</div>;
  return (
    <details class="card events">
      <summary>{plural(events.length, "event")}</summary>
      {list}
    </details>
  );
}
