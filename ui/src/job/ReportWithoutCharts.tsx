// The page of an array, of a job that waits, and of one that never started.
import { isArray } from "../api/jobs";
import type { Job, Report } from "../api/types";
import { useTitle } from "../app/useTitle";
import { Notice, sentence } from "../widgets/Notice";
import { Prose } from "../widgets/Prose";
import { ArrayFigures, ArrayFindings } from "./ArraySummary";
import { Heading } from "./Heading";
import { Tasks } from "./Tasks";

interface Props {
  job: Job;
  saved?: boolean;
}

function Waiting({ job, saved }: Props) {
  return (
    <Notice icon="clock" title={saved ? "The job had not started yet" : "Waiting to start"}>
      {job.waits_because && (
        <p>
          <Prose text={sentence(job.waits_because)} />
        </p>
      )}
      {!saved && <p>This page shows the job’s charts once it starts.</p>}
      <p>
        <Prose text={`\`gpuyard cancel ${job.id}\` takes it out of the queue.`} pasteable />
      </p>
    </Notice>
  );
}

function NeverStarted({ job }: Props) {
  return (
    <Notice icon="blocked" title="This job never started">
      {job.outcome && (
        <p>
          <Prose text={sentence(job.outcome)} />
        </p>
      )}
      <p>
        <Prose text={`\`gpuyard rerun ${job.id}\` submits it again.`} pasteable />
      </p>
    </Notice>
  );
}

function WholeArray({ job, saved = false }: Props) {
  const summary = job.array_summary;
  return (
    <>
      <Tasks job={job} saved={saved} />
      {summary && summary.findings.length > 0 && <ArrayFindings job={job} summary={summary} saved={saved} />}
      {summary && summary.tasks > 0 && <ArrayFigures summary={summary} saved={saved} />}
    </>
  );
}

export function ReportWithoutCharts({ report, saved = false }: { report: Report; saved?: boolean }) {
  const { job } = report;
  useTitle(`${job.id} ${job.name}`.trim());
  const Unstarted = job.state === "waiting" ? Waiting : NeverStarted;
  const Body = isArray(job) ? WholeArray : Unstarted;
  return (
    <>
      <Heading report={report} saved={saved} hasSeries={false} />
      <Body job={job} saved={saved} />
    </>
  );
}
