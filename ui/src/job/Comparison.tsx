// Two jobs side by side. The earlier is on the left, whichever page this is, so that a change reads forward in time.
import { epoch, isSimulated, jobLink, placeOf } from "../api/jobs";
import { useCarried } from "../app/links";
import { WhatMoved } from "../profile/WhatMoved";
import { shortTime } from "../text/time";
import { Outcome, Simulated } from "../widgets/Badge";
import { Caveats } from "./Caveats";
import { Differences } from "./Differences";
import { Findings } from "./Findings";
import type { Focus } from "./focus";
import { whyNotJudged } from "./judgement";
import { RunName } from "./RunName";
import type { Run } from "./runs";

interface ComparisonProps {
  runs: [Run, Run];
  focuses: Focus[];
  chosen?: Focus;
}

function SideHead({ run, order, namesNode }: { run: Run; order: string; namesNode: boolean }) {
  useCarried();
  const { job } = run;
  const name = <bdi>{job.name}</bdi>;
  return (
    <div class="side-head">
      <h2>
        <RunName run={run} /> {run.isOwn ? name : <a href={jobLink(job)}>{name}</a>}
      </h2>
      <Outcome job={job} />
      {isSimulated(job) && <Simulated />}
      {job.gpus.some((gpu) => gpu.shared) && (
        <span class="tag" title="PCIe, power and energy are those of the whole GPU">
          shared GPU
        </span>
      )}
      <p class="detail">
        {[order, job.user, namesNode && placeOf(job), shortTime(epoch(job.start))].filter(Boolean).join(" · ")}
      </p>
    </div>
  );
}

export function Comparison({ runs: [own, other], focuses, chosen }: ComparisonProps) {
  const [earlier, later] = own.origin < other.origin ? [own, other] : [other, own];

  function side(run: Run, opposite: Run) {
    const has = (code: string) => opposite.job.findings.some((finding) => finding.code === code);
    function alone(code: string) {
      if (code === "too-short") return "";
      const doubt = whyNotJudged(opposite.job, code);
      if (doubt) return `cannot tell for ${opposite.label}, which ${doubt}`;
      return run === earlier ? `gone in ${later.label}` : "new";
    }
    const unjudged = whyNotJudged(run.job);
    const listed = focuses.filter((focus) => focus.run === run);
    return (
      <div class="side">
        <SideHead
          run={run}
          order={run === earlier ? "earlier" : "later"}
          namesNode={placeOf(run.job) !== placeOf(opposite.job)}
        />
        {listed.length === 0 ? (
          <p class="card no-findings">
            {unjudged
              ? `Not every check could be made, because this job ${unjudged}.`
              : `No findings${run.job.end === null ? " so far" : ""}.`}
          </p>
        ) : (
          <Findings
            focuses={listed}
            chosen={chosen}
            label={`Findings of ${run.label}`}
            remarkOn={(code) => (has(code) ? "in both" : alone(code))}
          />
        )}
        <Caveats job={run.job} />
      </div>
    );
  }

  return (
    <section class="comparison" aria-label="Comparison">
      <div class="pair">
        {side(earlier, later)}
        {side(later, earlier)}
      </div>
      <Differences earlier={earlier} later={later} />
      <WhatMoved earlier={earlier} later={later} />
      {[own, other].some(({ job }) => job.end === null) && (
        <p class="detail">The figures of a running job cover only its time so far.</p>
      )}
    </section>
  );
}
