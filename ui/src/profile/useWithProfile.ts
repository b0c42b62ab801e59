import { useMemo } from "preact/hooks";
import { getProfile } from "../api/client";
import type { JobAddress, Report } from "../api/types";
import { usePolling } from "../api/usePolling";

/** A profile is larger than a series and changes less, so it is asked for less often. */
const PERIOD_SECONDS = 20;

/** `report` with the job's profile, which is asked for only once the report has said that the link unlocks it. */
export function useWithProfile(address: JobAddress | undefined, report: Report | undefined): Report | undefined {
  const wanted = report?.job.stacks?.unlocked && !report.series.expired ? address : undefined;
  const running = report?.job.end === null;
  const job = JSON.stringify([wanted]);
  const { data, error } = usePolling(
    // The job's end makes it a new question, which fetches the last samples.
    `${job} ${String(running)}`,
    async () => ({ job, profile: wanted && (await getProfile(wanted)) }),
    () => (wanted && running ? PERIOD_SECONDS : null),
  );
  const profile = data?.job === job ? data.profile : undefined;
  const profileProblem = error?.message;
  return useMemo(() => report && { ...report, profile, profileProblem }, [report, profile, profileProblem]);
}
