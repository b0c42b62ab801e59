import type { TargetedSubmitEvent } from "preact";
import { useState } from "preact/hooks";
import { stateWord } from "../api/jobs";
import { JOB_STATES, type Owner } from "../api/types";
import { setParams, type Params } from "../app/address";
import { zoneOffset } from "../text/time";
import { visible } from "../text/visible";
import { Choice, Menu } from "../widgets/Choice";
import { DEFAULT_SINCE, instant, PRESETS } from "./range";

export type Filter = Record<"partition" | "user" | "state" | "since" | "until", string | undefined>;

/** Another set of jobs starts on its first page. */
function narrow(changes: Params) {
  setParams({ ...changes, page: undefined, batches: undefined });
}

/** A name from the address is offered even if the history lacks it, so that the menu tells the truth. */
function options(all: string, names: string[], current: string | undefined) {
  const sorted = [...new Set([...names, current ?? ""])].filter(Boolean).sort((a, b) => a.localeCompare(b));
  return [{ value: "", label: all }, ...sorted.map((name) => ({ value: name, label: visible(name) }))];
}

/** The address may name several states, as the API allows. */
function stateOptions(current = "") {
  const values = [...new Set(["", ...JOB_STATES, current])];
  return values.map((value) => ({ value, label: value ? visible(stateWord(value)) : "All states" }));
}

/** What a `datetime-local` field holds for an instant. */
function fieldValue(time: number | undefined): string {
  const local = new Date(time === undefined ? NaN : (time + zoneOffset(time)) * 1000);
  return Number.isNaN(local.getTime()) ? "" : local.toISOString().slice(0, 16);
}

const wholeMinute = (time: number) => String(Math.floor(time / 60) * 60);

function CustomRange({ filter, now }: { filter: Filter; now: number }) {
  // What is being typed; it must outlast the page's refreshes.
  const [draft, setDraft] = useState<{ since?: string; until?: string; of?: string }>({});
  const applied = `${filter.since ?? ""}/${filter.until ?? ""}`;
  const typed = draft.of === applied ? draft : {};
  const since = typed.since ?? fieldValue(instant(filter.since, now));
  const until = typed.until ?? fieldValue(instant(filter.until, now));

  const apply = (event: TargetedSubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    setDraft({});
    narrow({ since: wholeMinute(Date.parse(since) / 1000), until: until && wholeMinute(Date.parse(until) / 1000) });
  };
  const edit = (change: typeof draft) => setDraft({ ...typed, ...change, of: applied });
  return (
    <form class="custom-range" onSubmit={apply}>
      <label>
        From
        <input type="datetime-local" required value={since} onInput={(e) => edit({ since: e.currentTarget.value })} />
      </label>
      <label>
        To
        <input
          type="datetime-local"
          min={since}
          value={until}
          onInput={(e) => edit({ until: e.currentTarget.value })}
        />
      </label>
      <button class="button">Apply</button>
      <span class="muted">Leave “To” empty to mean now.</span>
    </form>
  );
}

export function Filters({ filter, owners, now }: { filter: Filter; owners: Owner[]; now: number }) {
  const { partition, user, state, since = "", until } = filter;
  const preset = until === undefined && PRESETS.includes(since) ? since : "custom";
  const usersOf = (name?: string) => owners.filter((each) => !name || each.partition === name).map((each) => each.user);
  const partitions = owners.map((each) => each.partition);

  function chooseRange(value: string) {
    if (value === preset) return;
    if (value === "custom") narrow({ since: wholeMinute(instant(since, now) ?? now) });
    else narrow({ since: value === DEFAULT_SINCE ? undefined : value, until: undefined });
  }

  return (
    <>
      <div class="filters">
        <Menu
          label="Partition"
          options={options("All partitions", partitions, partition)}
          value={partition ?? ""}
          onChange={(name) => narrow({ partition: name, user: usersOf(name).find((each) => each === user) })}
        />
        <Menu
          label="User"
          options={options("All users", usersOf(partition), user)}
          value={user ?? ""}
          onChange={(name) => narrow({ user: name })}
        />
        <Menu
          label="State"
          options={stateOptions(state)}
          value={state ?? ""}
          onChange={(name) => narrow({ state: name })}
        />
        <Choice
          label="Time range"
          options={[...PRESETS.map((value) => ({ value, label: value })), { value: "custom", label: "Custom" }]}
          value={preset}
          onChange={chooseRange}
        />
      </div>
      {preset === "custom" && <CustomRange filter={filter} now={now} />}
    </>
  );
}
