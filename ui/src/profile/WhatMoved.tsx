// Two jobs' kinds of time and functions, side by side.
import { useMemo } from "preact/hooks";
import type { Reading } from "../api/types";
import { Patch } from "../chart/Legend";
import { Change } from "../job/Differences";
import { PairTable, type Pair } from "../job/PairTable";
import type { Run } from "../job/runs";
import { duration } from "../text/time";
import { percent } from "../text/units";
import { functionMoves, kindMoves, percentOf, type Move } from "./moves";

const MOST_FUNCTIONS = 8;

function Share({ run, seconds }: { run: Run; seconds: Reading }) {
  return (
    <td class="number">
      {percent(percentOf(run, seconds))} {seconds !== null && seconds > 0 && <small>{duration(seconds)}</small>}
    </td>
  );
}

function Moves({ title, moves, earlier, later }: Pair & { title: string; moves: Move[] }) {
  return (
    <PairTable title={title} earlier={earlier} later={later}>
      {moves.map(({ label, detail, colour, seconds: [before, after] }, i) => (
        <tr key={i}>
          <th scope="row">
            {colour && <Patch colour={colour} />}
            <bdi>{label}</bdi> {detail && <small>{detail}</small>}
          </th>
          <Share run={earlier} seconds={before} />
          <Share run={later} seconds={after} />
          <td class="number change">
            <Change from={percentOf(earlier, before)} to={percentOf(later, after)} format={percent} />
          </td>
        </tr>
      ))}
    </PairTable>
  );
}

/** Says how to unlock the jobs that still are locked. */
function Locked({ runs }: { runs: Run[] }) {
  const locked = runs.filter(({ job }) => !job.stacks?.unlocked);
  if (locked.length === 0 || runs.some(({ job }) => !job.stacks)) return null;
  return (
    <p class="card no-findings">
      The owner of both jobs can also see which functions took more or less time.
      {locked.map(({ label, job, isOwn }) => (
        <span key={label}>
          {" "}
          {isOwn ? "Open" : "Under Compare, paste"} the link from <code>gpuyard report {job.id}</code>.
        </span>
      ))}
    </p>
  );
}

export function WhatMoved({ earlier, later }: Pair) {
  const kinds = useMemo(() => kindMoves(earlier, later), [earlier, later]);
  const functions = useMemo(() => functionMoves(earlier, later).slice(0, MOST_FUNCTIONS), [earlier, later]);
  if (kinds.length === 0) return null;
  return (
    <>
      <div class="pair differences moves">
        <Moves title="Where the time went" moves={kinds} earlier={earlier} later={later} />
        {functions.length > 0 && <Moves title="Your functions" moves={functions} earlier={earlier} later={later} />}
        <Locked runs={earlier.isOwn ? [earlier, later] : [later, earlier]} />
      </div>
      <p class="detail">
        These are percentages of each job’s whole time, and count only what was sampled. Stacks are sampled while the
        GPUs are under-used, so when a percentage fell, that time may have moved to “not sampled”.
      </p>
    </>
  );
}
