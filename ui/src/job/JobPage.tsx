import { useRef, useState } from "preact/hooks";
import { getReport, ownAddress } from "../api/client";
import { hasFigures, isArray, jobKey } from "../api/jobs";
import type { Job, Report } from "../api/types";
import { usePolling } from "../api/usePolling";
import { useParam } from "../app/address";
import { clamp } from "../numbers";
import { OwnersLinkNote } from "../profile/OwnersLinkNote";
import { useWithProfile } from "../profile/useWithProfile";
import { Banner } from "../widgets/Banner";
import { Icon } from "../widgets/Icon";
import { Failure, Loading, Outage, sentence } from "../widgets/Notice";
import { useNodes, ViewProblem } from "../widgets/ViewProblem";
import { compareWith, JobPicker } from "./JobPicker";
import { JobReport } from "./JobReport";
import { ReportWithoutCharts } from "./ReportWithoutCharts";

/** There is nothing new to draw before the next row, but the summary should not look stuck either. */
function period({ job, series }: Report): number | null {
  if (job.end !== null) return null;
  // The daemon reads every started task to sum an array up.
  if (isArray(job)) return clamp((job.array_summary?.tasks ?? 0) / 200, 2, 60);
  return clamp(series.step_seconds ?? 0, 2, 15);
}

function whyNotComparable(own: Job, other: Job): string | undefined {
  if (jobKey(other) === jobKey(own)) return "both are the same job; choose another";
  if (isArray(other)) return `${other.id} is an array; choose one of its tasks`;
  return hasFigures(other) ? undefined : `${other.id} has not run`;
}

/** The job that the address lays over this one. */
function useOther() {
  const [id, at, cluster, owner] = [useParam("vs"), useParam("vs_at"), useParam("vs_cluster"), useParam("vs_owner")];
  const address = id ? { id, at, cluster, owner } : undefined;
  const { data, error, outdated } = usePolling(
    JSON.stringify([address]),
    async () => (address ? getReport(address) : undefined),
    (report) => (report ? period(report) : null),
  );
  const report = useWithProfile(address, outdated ? undefined : data);
  return { asked: id !== undefined, report, error: id ? error : undefined };
}

function RunningJobProblem() {
  return <ViewProblem list={useNodes().data} stale="A running job’s state and figures" />;
}

export function JobPage({ id }: { id: string }) {
  const { data: report, error } = usePolling(id, () => getReport(ownAddress(id)), period);
  const data = useWithProfile(ownAddress(id), report);
  const other = useOther();
  const [picking, setPicking] = useState(false);
  const opener = useRef<HTMLButtonElement>(null);
  if (!data) return error ? <Failure error={error} /> : <Loading />;
  if (!hasFigures(data.job)) {
    return (
      <>
        <ReportWithoutCharts report={data} />
        {error && <Outage error={error} />}
      </>
    );
  }

  const refusal = other.report ? whyNotComparable(data.job, other.report.job) : other.error?.message;
  const outage = error ?? (other.report && other.error);
  const close = () => {
    setPicking(false);
    opener.current?.focus();
  };
  const stop = () => {
    compareWith(undefined);
    close();
  };
  const actions = (
    <>
      <button class="button" ref={opener} aria-expanded={picking} onClick={() => setPicking(!picking)}>
        <Icon name="compare" />
        Compare
      </button>
      {other.asked && (
        <button class="button" onClick={stop}>
          <Icon name="cross" />
          Stop comparing
        </button>
      )}
    </>
  );
  return (
    <>
      <JobReport report={data} other={refusal ? undefined : other.report} actions={actions}>
        {[data, other.report].some((report) => report?.job.end === null) && <RunningJobProblem />}
        <OwnersLinkNote own={data.job} other={other.report?.job} />
        {picking && <JobPicker job={data.job} onClose={close} />}
        {refusal && <Banner warns text={sentence(`cannot compare: ${refusal}`)} />}
      </JobReport>
      {outage && <Outage error={outage} />}
    </>
  );
}
