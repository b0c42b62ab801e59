import { shownId } from "../api/jobs";
import type { ArrayTask } from "../api/types";

export function JobName({ job }: { job: { id: string; name: string | null; array?: ArrayTask | null } }) {
  return (
    <>
      <span class="job-id" title={shownId(job) === job.id ? undefined : `Job ${job.id}`}>
        {shownId(job)}
      </span>{" "}
      <bdi>{job.name}</bdi>
    </>
  );
}
