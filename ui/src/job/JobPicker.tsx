// Choosing a job to compare with.
import type { TargetedSubmitEvent } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { getJobs } from "../api/client";
import { addressOf, epoch, hasFigures, jobKey, placeOf } from "../api/jobs";
import type { Job, JobAddress } from "../api/types";
import { usePolling } from "../api/usePolling";
import { jobIdIn, setParams } from "../app/address";
import { duration, shortTime } from "../text/time";
import { IconButton } from "../widgets/Icon";
import { JobName } from "../widgets/JobName";
import { sentence } from "../widgets/Notice";
import { Prose } from "../widgets/Prose";
import { FirstFinding } from "../widgets/Severity";

/** How far back the owner's jobs are searched for the same name. */
const SEARCHED = 300;
const OFFERED = 6;

export function compareWith(other: JobAddress | undefined) {
  const view = { finding: undefined, from: undefined, to: undefined };
  setParams({ vs: other?.id, vs_at: other?.at, vs_cluster: other?.cluster, vs_owner: other?.owner, ...view });
}

/** From an id or a pasted link. The link's host is ignored, since a tunnel or a proxy gives the daemon another name. */
function typedAddress(text: string): JobAddress {
  const [path = "", query] = text.split(/[?#]/);
  const params = new URLSearchParams(query);
  const given = (name: string) => params.get(name) ?? undefined;
  return { id: jobIdIn(path) ?? path, at: given("at"), cluster: given("cluster"), owner: given("owner") };
}

/** The likeliest first: an earlier or later run of the same thing. */
async function candidatesFor(job: Job) {
  const lists = await Promise.all([
    getJobs({ user: job.user, limit: String(SEARCHED) }, 1),
    getJobs({ limit: String(SEARCHED / 10) }, 1),
  ]);
  const [own = [], recent = []] = lists.map(({ jobs }) =>
    jobs.filter((each) => hasFigures(each) && jobKey(each) !== jobKey(job)),
  );
  return [
    { title: "Same user and name", jobs: own.filter(({ name }) => name === job.name) },
    { title: "Same user", jobs: own.filter(({ name }) => name !== job.name) },
    { title: "Other users", jobs: recent.filter(({ user }) => user !== job.user) },
  ].filter(({ jobs }) => jobs.length > 0);
}

/** The node is named if it is not that of `own`, since each node has its own e17. */
function Candidate({ job, own, onClick }: { job: Job; own: Job; onClick: () => void }) {
  const facts = [
    job.user,
    placeOf(job) !== placeOf(own) && placeOf(job),
    shortTime(epoch(job.start)),
    job.end === null ? "running" : duration(job.elapsed_seconds),
  ];
  return (
    <button class="candidate" onClick={onClick}>
      <b>
        <JobName job={job} />
      </b>
      <span class="muted">{facts.filter(Boolean).join(" · ")}</span>
      <FirstFinding job={job} />
    </button>
  );
}

export function JobPicker({ job, onClose }: { job: Job; onClose: () => void }) {
  const { data: groups, error } = usePolling(
    jobKey(job),
    () => candidatesFor(job),
    () => null,
  );
  const card = useRef<HTMLElement>(null);
  const field = useRef<HTMLInputElement>(null);
  // At once: a later effect would take the focus from someone who is already typing.
  useLayoutEffect(() => card.current?.focus(), []);

  function pick(other: JobAddress) {
    compareWith(other);
    onClose();
  }
  function pickTyped(event: TargetedSubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const text = field.current?.value.trim();
    if (text) pick(typedAddress(text));
  }

  return (
    <section
      class="card picker"
      ref={card}
      tabIndex={-1}
      aria-labelledby="picker-title"
      onKeyDown={({ key }) => key === "Escape" && onClose()}
    >
      <div class="picker-head">
        <h2 id="picker-title">Compare with another job</h2>
        <form onSubmit={pickTyped}>
          <input
            ref={field}
            aria-label="Job id or link"
            placeholder="Job id or link"
            required
            autocapitalize="off"
            autocomplete="off"
            size={20}
          />
          <button class="button">Show both</button>
        </form>
        <IconButton icon="cross" label="Close" onClick={onClose} />
      </div>
      {error && (
        <p class="muted">
          <Prose text={sentence(error.message)} />
        </p>
      )}
      {groups?.length === 0 && <p class="muted">There is no other job yet.</p>}
      {groups?.map(({ title, jobs }) => (
        <div key={title} role="group" aria-label={title}>
          <h3>{title}</h3>
          {jobs.slice(0, OFFERED).map((each) => (
            <Candidate key={jobKey(each)} job={each} own={job} onClick={() => pick(addressOf(each))} />
          ))}
        </div>
      ))}
    </section>
  );
}
