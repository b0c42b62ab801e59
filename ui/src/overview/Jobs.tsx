import { useMemo } from "preact/hooks";
import { getFoldedAndSingle, getOwners } from "../api/client";
import { hasFigures } from "../api/jobs";
import type { JobList, Reservation } from "../api/types";
import { usePolling } from "../api/usePolling";
import { setParams, useCountParam, useParam } from "../app/address";
import { useCarried } from "../app/links";
import { clamp } from "../numbers";
import { count, plural } from "../text/units";
import { Failure, Loading, Notice } from "../widgets/Notice";
import { Filters, type Filter } from "./Filters";
import { JobTable } from "./JobTable";
import { shownSpan } from "./lanes";
import { DEFAULT_SINCE, instant } from "./range";
import { Timeline } from "./Timeline";

const OWNERS_PERIOD_SECONDS = 15;

/** A long list costs the daemon more, so it is asked for less often. */
const period = ({ single }: { single: JobList }) => clamp(single.jobs.length / 30, 3, 120);

function tally({ jobs, next }: JobList): string {
  const running = jobs.filter((job) => job.state === "running").length;
  return `${plural(jobs.length, "job")}${next === null ? "" : " loaded"}, ${count(running)} running`;
}

function NoJobs({ everRan }: { everRan: boolean }) {
  if (everRan) {
    return (
      <Notice title="No jobs match">
        <p>Try a longer time range, or another partition, user or state.</p>
      </Notice>
    );
  }
  return (
    <Notice icon="play" title="No jobs yet">
      <p>
        Start one with <code>gpuyard run -- python train.py</code>, and it appears here.
      </p>
    </Notice>
  );
}

interface JobsProps {
  /** The daemon's time, which the browser's clock may not match. */
  now: number;
  reservations?: Reservation[];
  inView?: boolean;
}

export function Jobs({ now, reservations = [], inView = false }: JobsProps) {
  const until = useParam("until");
  const since = useParam("since") ?? (until ? undefined : DEFAULT_SINCE);
  const filter: Filter = {
    partition: useParam("partition"),
    user: useParam("user"),
    state: useParam("state"),
    since,
    until,
  };
  const batches = useCountParam("batches");
  const carried = useCarried();
  const { data: owners = [] } = usePolling("", getOwners, () => OWNERS_PERIOD_SECONDS);
  const { data, error, outdated } = usePolling(
    JSON.stringify([filter, batches]),
    () => getFoldedAndSingle(filter, batches),
    period,
  );

  const end = Math.min(instant(until, now) ?? now, now);
  // A range that lies in the past has no reservations, since those that have ended are not kept.
  const reserved = end < now ? [] : reservations.filter(({ user }) => user === (filter.user ?? user));

  // Thousands of bars are laid out once for each answer, not at each tick of `now`.
  const views = useMemo(() => {
    if (!data) return null;
    const started = data.single.jobs.filter(hasFigures);
    const span = shownSpan(started, instant(since, now), end);
    return (
      <>
        {started.length + reserved.length > 0 && (
          <Timeline jobs={started} span={span} reservations={reserved} now={now} />
        )}
        {data.folded.jobs.length > 0 && <JobTable jobs={data.folded.jobs} inView={inView} />}
      </>
    );
  }, [data, carried, inView, JSON.stringify(reserved)]);

  return (
    <section class="part" aria-labelledby="jobs-title">
      <div class="part-head">
        <h2 id="jobs-title">Jobs</h2>
        {data && <p class="muted">{tally(data.folded)}</p>}
        <Filters filter={filter} owners={owners} now={now} />
      </div>
      {error && !data && <Failure error={error} />}
      {!error && !data && <Loading />}
      {data && (
        <div class="part" aria-busy={outdated}>
          {(data.folded.next ?? data.single.next) !== null && (
            <p class="card more">
              {data.folded.next === null
                ? "The timeline leaves out some older jobs or tasks of this range. All of them have ended."
                : "This range also has older jobs that have ended. The timeline and the sorting cover only the jobs loaded so far."}
              <button class="button" onClick={() => setParams({ batches: String(batches + 1) }, "replace")}>
                Load older jobs
              </button>
            </p>
          )}
          {views}
          {data.folded.jobs.length === 0 && <NoJobs everRan={owners.length > 0} />}
        </div>
      )}
    </section>
  );
}
