import { epoch, isArray } from "../api/jobs";
import type { Job } from "../api/types";
import { fullTime } from "../text/time";
import { Banner } from "../widgets/Banner";

/** Tells the reader of a file that the job had not ended when the file was saved. */
export function SavedEarlyNote({ job, savedAt }: { job: Job; savedAt: string }) {
  const subject = isArray(job) ? "the array" : "the job";
  const doing = job.state === "waiting" ? "waiting" : "running";
  const text =
    `This report was saved on ${fullTime(epoch(savedAt))}, while ${subject} was still ${doing}. It does not update. ` +
    `To save a newer one, run \`gpuyard report ${job.id} --html FILE\`.`;
  return <Banner icon="clock" text={text} />;
}
