// Made-up answers for Python jobs whose stacks were sampled.
import { answer } from "./browser.mjs";

const ROWS = 100;
const ROW_SECONDS = 6;
const column = (value) => Array.from({ length: ROWS }, (_, row) => value(row));

const own = (file, name, line) => ({ file: `/home/ada/${file}`, function: name, line, library: "" });
const inLibrary = (library, name) => ({ file: `/env/${library}/core.py`, function: name, line: 0, library });

export const MARKUP = "</script><img src=x onerror=alert(1)>";

const FRAMES = {
  imports: own("train.py", "<module>", 3),
  main: own("train.py", "<module>", 120),
  fetch: own("train.py", "train", 88),
  forward: own("train.py", "train", 90),
  log: own("train.py", MARKUP, 95),
  augment: own("data.py", "augment", 41),
  load: inLibrary("python", "_find_and_load"),
  next: inLibrary("torch", "__next__"),
  inner: inLibrary("torch", "_next_data"),
  get: inLibrary("torch", "_try_get_data"),
  call: inLibrary("torch", "_call_impl"),
  loop: inLibrary("torch", "_worker_loop"),
  resize: inLibrary("PIL", "resize"),
  item: { file: "", function: "item", line: 0, library: "" },
};

const STACKS = [
  ["import", "imports load"],
  ["loader-wait", "main fetch next inner get"],
  ["model", "main forward call"],
  ["transfer", "main log item"],
  ["other", ""],
  ["loader", "loop augment resize"],
];

const stackOf = (kind) => STACKS.findIndex(([each]) => each === kind);

/** The main threads' percentages in a row: ten minutes, of which the first imports and the last four are not sampled. */
export function starved(row) {
  if (row < 10) return { import: 100 };
  return row < 60 ? { "loader-wait": 60, model: 24, transfer: 12, other: 4 } : null;
}

/** The same job once it is well fed, and so sampled only as it starts. */
export const fed = (row) => (row < 10 ? { import: 100 } : null);

/** Two ranks. Only rank 1 is in `transfer`, and each rank has two workers. */
function profileOf(start, sharesIn) {
  const slices = column((row) => {
    const shares = sharesIn(row);
    if (!shares) return [];
    const samples = Object.entries(shares).map(([kind, percent]) => {
      const rank = kind === "transfer" ? 1 : 0;
      return { stack: stackOf(kind), seconds: (2 * ROW_SECONDS * percent) / 100, rank, gpu: rank };
    });
    if (shares["loader-wait"]) samples.push({ stack: stackOf("loader"), seconds: 4 * ROW_SECONDS, worker: true });
    return { from: start + row * ROW_SECONDS, to: start + (row + 1) * ROW_SECONDS, samples };
  });
  const places = (names) => names.match(/\w+/g)?.map((name) => Object.keys(FRAMES).indexOf(name)) ?? [];
  return {
    frames: Object.values(FRAMES),
    stacks: STACKS.map(([kind, names]) => ({ kind, frames: places(names) })),
    slices: slices.flat(),
  };
}

function seriesOf(job, start, sharesIn) {
  const kinds = [...new Set(column((row) => Object.keys(sharesIn(row) ?? {})).flat())];
  const share = (kind) => column((row) => sharesIn(row) && (sharesIn(row)[kind] ?? 0));
  const columns = {
    ...Object.fromEntries(kinds.map((kind) => [`time_in_${kind.replace("-", "_")}_percent`, share(kind)])),
    cpu_cores: column(() => 4),
    main_threads_running: column(() => 0.5),
    main_threads_waiting_for_core: column(() => 0.25),
    main_threads_blocked_on_io: column(() => 0),
    main_threads_asleep: column(() => 1.25),
  };
  const load = { gpu_utilization_percent: column((row) => (sharesIn(row) ? (sharesIn(row).model ?? 0) : 95)) };
  const node = {
    node: job.nodes[0],
    time: column((row) => start + row * ROW_SECONDS),
    seconds: column(() => ROW_SECONDS),
    columns,
    gpus: job.gpus.map((gpu) => ({ ...gpu, columns: { ...load } })),
  };
  return { expired: false, step_seconds: ROW_SECONDS, nodes: [node], phases: [] };
}

/** What the owner gets of a job that began `hours` after the real job `model`. */
export function profiled(model, id, sharesIn, hours = 0) {
  const start = Math.floor(Date.parse(model.start) / 1000) + hours * 3600;
  const at = (seconds) => new Date((start + seconds) * 1000).toISOString();
  const finding = {
    code: "cpu-bound",
    severity: "warning",
    title: "The GPU waits for data",
    evidence: "The training loop waited for its loader 60 % of the time.",
    advice: "Use more workers: `DataLoader(..., num_workers=11)`.",
    from: at(60),
    to: at(360),
    gpus: [],
    where: [{ file: "/home/ada/data.py", line: 41, function: "augment", share: 0.71 }],
  };
  const job = {
    ...model,
    id,
    start: at(0),
    end: at(ROWS * ROW_SECONDS),
    elapsed_seconds: ROWS * ROW_SECONDS,
    gpus: [0, 1].map((index) => ({ ...model.gpus[0], index, uuid: `GPU-${index}` })),
    state: "succeeded",
    outcome: "exit 0",
    findings: sharesIn === starved ? [finding] : [],
    stacks: { sampled_seconds: column(sharesIn).filter(Boolean).length * ROW_SECONDS, unlocked: true, problem: null },
  };
  return { job, series: seriesOf(job, start, sharesIn), profile: profileOf(start, sharesIn) };
}

export const tokenOf = (id) => `token-of-${id}`;

/** Answers as the daemon does: files and functions go only to a request with the job's token. */
export function routesOf({ job, series, profile }) {
  const locked = {
    ...job,
    stacks: job.stacks && { ...job.stacks, unlocked: false },
    findings: job.findings.map((finding) => ({ ...finding, where: undefined })),
  };
  const path = (tail) => (url) => url.pathname === `/api/v1/jobs/${job.id}${tail}`;
  const byToken = (forOwner, forOthers) => (route) => {
    const isOwner = new URL(route.request().url()).searchParams.get("owner") === tokenOf(job.id);
    return (isOwner ? forOwner : forOthers)(route);
  };
  return [
    [path(""), byToken(answer(job), answer(locked))],
    [path("/series"), answer(series)],
    [path("/profile"), byToken(answer(profile), answer({ error: { code: "forbidden", message: "no" } }, 403))],
  ];
}
