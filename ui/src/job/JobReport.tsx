import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { shownId } from "../api/jobs";
import type { Report } from "../api/types";
import { useParam } from "../app/address";
import { useTitle } from "../app/useTitle";
import { SavedNamesNote } from "../profile/OwnersLinkNote";
import { Notice } from "../widgets/Notice";
import { Caveats } from "./Caveats";
import { Charts } from "./Charts";
import { Comparison } from "./Comparison";
import { Events } from "./Events";
import { Findings } from "./Findings";
import { focusesOf } from "./focus";
import { GpuTable } from "./GpuTable";
import { Heading } from "./Heading";
import { hasRows, runsOf } from "./runs";
import { useSelection } from "./selection";
import { Summary } from "./Summary";

function NoSeries({ report: { job, series }, saved }: { report: Report; saved: boolean }) {
  if (series.expired) {
    return (
      <Notice title="This job’s charts have expired">
        <p>
          Its samples were deleted to keep the history within its age and size limits. The summary above is complete.
        </p>
      </Notice>
    );
  }
  if (job.end !== null) return <Notice title="Nothing was sampled while this job ran" />;
  return <Notice title={saved ? "Nothing had been sampled yet" : "Waiting for the first sample"} />;
}

interface JobReportProps {
  report: Report;
  /** A job to lay over it. */
  other?: Report;
  saved?: boolean;
  /** What only a daemon's page has: buttons in the heading, and what they open below it. */
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

/** A job's page, whether from the daemon or from a saved file. */
export function JobReport({ report, other, saved = false, actions, children }: JobReportProps) {
  const { job } = report;
  const runs = useMemo(() => runsOf(report, other), [report, other]);
  const focuses = useMemo(() => runs.flatMap(focusesOf), [runs]);
  const wanted = useParam("finding");
  const focus = focuses.find(({ key, stretch }) => key === wanted && stretch);
  const selection = useSelection(job);
  useTitle(`${shownId(job)} ${job.name}`.trim());
  return (
    <>
      <Heading report={report} saved={saved} hasSeries={hasRows(report)}>
        {actions}
      </Heading>
      {children}
      {saved && job.stacks?.unlocked && <SavedNamesNote />}
      {runs.length === 2 ? (
        <Comparison runs={runs} focuses={focuses} chosen={focus} />
      ) : (
        <>
          {focuses.length > 0 && <Findings focuses={focuses} chosen={focus} />}
          <Caveats job={job} />
          <Summary job={job} />
        </>
      )}
      {job.events.length > 0 && <Events events={job.events} />}
      {runs.some(hasRows) ? (
        <Charts runs={runs} selection={selection} focus={focus} />
      ) : (
        <NoSeries report={report} saved={saved} />
      )}
      {job.gpus.length > 1 && selection.offered.length > 0 && !other && (
        <GpuTable job={job} selection={selection} singledOut={focus?.gpus} />
      )}
    </>
  );
}
