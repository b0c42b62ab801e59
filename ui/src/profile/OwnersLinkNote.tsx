// Tells the owner what they would give away with this page.
import { jobLink, shownId } from "../api/jobs";
import type { Job } from "../api/types";
import { useCarried } from "../app/links";
import { Icon } from "../widgets/Icon";

export function OwnersLinkNote({ own, other }: { own: Job; other?: Job }) {
  useCarried();
  const unlocked = [own, other].flatMap((job) => (job?.stacks?.unlocked ? shownId(job) : []));
  if (unlocked.length === 0) return null;
  return (
    <p class="detail names-note" role="note">
      <Icon name="lock" />
      <span>
        Whoever has this page’s address sees the names of the files and functions of {unlocked.join(" and ")}. To keep
        them to yourself, share <a href={jobLink(own)}>the public link</a>.
      </span>
    </p>
  );
}

export function SavedNamesNote() {
  return (
    <p class="detail names-note" role="note">
      <Icon name="lock" />
      <span>Whoever has this file sees the names of the job’s files and functions.</span>
    </p>
  );
}
