// What took more or less time in one job than in another.
//
// A well-fed job is sampled for little more than its start, so shares of the sampled time would make its imports look
// huge. These are seconds instead, of an average thread, which the tables set against the job's whole time.
import type { Profile, Reading } from "../api/types";
import type { Run } from "../job/runs";
import { ratio } from "../numbers";
import { kindTimes, type KindTimes } from "./kinds";
import { ALL_TIME, fileName, ownLines, stacksIn, totalSeconds } from "./samples";

interface Item {
  label: string;
  /** Tells items of one label apart. */
  detail?: string;
  colour?: string;
}

type TimedItem = Item & { seconds: number };

/** `seconds` are the earlier job's and the later one's, and missing for a job that was never sampled. */
export type Move = Item & { seconds: [Reading, Reading] };

export const percentOf = (run: Run, seconds: Reading) => (seconds === null ? null : (100 * seconds) / run.whole.to);

/** Items of the same name add up. The largest change comes first. */
function paired(runs: [Run, Run], sides: [TimedItem[] | null, TimedItem[] | null]): Move[] {
  const moves = new Map<string, Move>();
  for (const side of [0, 1] as const) {
    for (const { seconds, ...item } of sides[side] ?? []) {
      const key = JSON.stringify([item.label, item.detail]);
      const move = moves.get(key) ?? { ...item, seconds: [sides[0] && 0, sides[1] && 0] };
      move.seconds[side] = (move.seconds[side] ?? 0) + seconds;
      moves.set(key, move);
    }
  }
  const change = ({ seconds }: Move) =>
    Math.abs((percentOf(runs[1], seconds[1]) ?? 0) - (percentOf(runs[0], seconds[0]) ?? 0));
  return [...moves.values()].sort((a, b) => change(b) - change(a));
}

/** The kinds, and last the time that was not sampled. Empty if neither job has kinds. */
export function kindMoves(earlier: Run, later: Run): Move[] {
  const [before, after] = [kindTimes(earlier), kindTimes(later)];
  const items = ({ kinds }: KindTimes) => (kinds.length > 0 ? kinds : null);
  const moves = paired([earlier, later], [items(before), items(after)]);
  if (moves.length === 0) return [];
  const unsampled = (run: Run, { sampledSeconds }: KindTimes) =>
    run.series.expired ? null : Math.max(run.whole.to - sampledSeconds, 0);
  return [...moves, { label: "not sampled", seconds: [unsampled(earlier, before), unsampled(later, after)] }];
}

/** The share of the sampled time in which the job had workers, measured by its main threads' samples. */
function shareWithWorkers(profile: Profile): number {
  const seconds = (slices: Profile["slices"]) =>
    totalSeconds(stacksIn({ ...profile, slices }, ALL_TIME, ({ worker }) => !worker));
  const withWorkers = profile.slices.filter(({ samples }) => samples.some(({ worker }) => worker));
  return ratio(seconds(withWorkers), seconds(profile.slices)) ?? 1;
}

/** A function is known by its name and its file's, since an edit moves its lines and a copy has another folder. */
function functionTimes(run: Run, profile: Profile): TimedItem[] | null {
  const { sampledSeconds } = kindTimes(run);
  if (sampledSeconds === 0) return null;
  const workersSeconds = sampledSeconds * shareWithWorkers(profile);
  return [false, true].flatMap((workers) =>
    ownLines(stacksIn(profile, ALL_TIME, ({ worker }) => Boolean(worker) === workers)).map((line) => ({
      label: line.function,
      detail: fileName(line.file) + (workers ? ", in workers" : ""),
      seconds: line.share * (workers ? workersSeconds : sampledSeconds),
    })),
  );
}

/** Empty unless both jobs have a profile. */
export function functionMoves(earlier: Run, later: Run): Move[] {
  if (!earlier.profile || !later.profile) return [];
  return paired([earlier, later], [functionTimes(earlier, earlier.profile), functionTimes(later, later.profile)]);
}
