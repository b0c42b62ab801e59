// The job table's columns, and its order.
import type { ComponentChildren } from "preact";
import { gpuCount, gpuLoad, gpuMemory } from "../api/figures";
import {
  epoch,
  hasCardFigures,
  hasFigures,
  hasStarted,
  isSimulated,
  jobLink,
  placeOf,
  unpinnedLink,
  whyNotMeasured,
} from "../api/jobs";
import type { Job, Reading } from "../api/types";
import { ratio } from "../numbers";
import { withoutBackticks } from "../text/code";
import { day, duration, fullTime, minuteOfDay } from "../text/time";
import { bytes, percent, plain } from "../text/units";
import { CardFigures, Outcome, Simulated } from "../widgets/Badge";
import { JobName } from "../widgets/JobName";
import { Meter } from "../widgets/Meter";
import { FirstFinding, SEVERITIES } from "../widgets/Severity";

export interface Column {
  /** Its name in the address. */
  id: string;
  title: string;
  /** Set right, and sorted with the largest first. */
  numeric?: boolean;
  /** The cell of a job that fails this test is empty, and sorts last. */
  appliesTo?: (job: Job) => boolean;
  value: (job: Job) => string | Reading;
  /** The value itself, if absent. */
  cell?: (job: Job) => ComponentChildren;
}

const withGpus = (cell: (job: Job) => ComponentChildren) => (job: Job) => gpuCount(job) > 0 && cell(job);

const whose = (job: Job) =>
  hasCardFigures(job.gpus) && (
    <div>
      <CardFigures />
    </div>
  );

const COLUMNS: Column[] = [
  {
    id: "job",
    title: "Job",
    value: (job) => job.name,
    cell: (job) =>
      job.id ? (
        <a href={hasFigures(job) ? jobLink(job) : unpinnedLink(job, job.id)} title={job.name}>
          <JobName job={job} />
        </a>
      ) : (
        <bdi>{job.name}</bdi>
      ),
  },
  { id: "state", title: "State", value: (job) => job.state, cell: (job) => <Outcome job={job} /> },
  {
    id: "finding",
    title: "Finding",
    value: ({ findings: [first] }) => (first ? `${SEVERITIES[first.severity].rank} ${first.title}` : null),
    cell: (job) => <FirstFinding job={job} />,
  },
  { id: "user", title: "User", value: (job) => job.user },
  { id: "partition", title: "Partition", value: (job) => job.partition },
  {
    id: "node",
    title: "Node",
    value: placeOf,
    cell: (job) => <span title={job.nodes.join(", ")}>{placeOf(job)}</span>,
  },
  {
    id: "start",
    title: "Started",
    numeric: true,
    appliesTo: hasStarted,
    value: (job) => epoch(job.start),
    cell: ({ start }) => (
      <time dateTime={start} title={fullTime(epoch(start))}>
        <span class="nowrap">{day(epoch(start))},</span> {minuteOfDay(epoch(start))}
      </time>
    ),
  },
  {
    id: "elapsed",
    title: "Elapsed",
    numeric: true,
    appliesTo: hasStarted,
    value: (job) => job.elapsed_seconds,
    cell: (job) => duration(job.elapsed_seconds),
  },
  {
    id: "gpus",
    title: "GPUs",
    numeric: true,
    appliesTo: hasFigures,
    value: (job) => gpuCount(job),
    cell: (job) => (
      <>
        {isSimulated(job) && <Simulated />} {gpuCount(job) || <span class="muted">CPU only</span>}
      </>
    ),
  },
  {
    id: "gpu-load",
    title: "GPU load",
    numeric: true,
    appliesTo: hasFigures,
    value: gpuLoad,
    cell: withGpus((job) => (
      <>
        <span class="nowrap" title={withoutBackticks(whyNotMeasured(job.gpus)) || undefined}>
          {percent(gpuLoad(job))}
        </span>{" "}
        <Meter fraction={ratio(gpuLoad(job), 100)} colour="gpu" />
        {whose(job)}
      </>
    )),
  },
  {
    id: "gpu-memory",
    title: "GPU memory",
    numeric: true,
    appliesTo: hasFigures,
    value: gpuMemory,
    cell: withGpus((job) => (
      <>
        {bytes(gpuMemory(job))}
        {whose(job)}
      </>
    )),
  },
  {
    id: "cpu",
    title: "CPU cores",
    numeric: true,
    appliesTo: hasFigures,
    value: (job) => job.cpu.mean_cores,
    cell: ({ cpu }) => (
      <>
        {plain(cpu.mean_cores)} <span class="muted nowrap">of {plain(cpu.allocated_cores)}</span>
      </>
    ),
  },
  {
    id: "ram",
    title: "RAM",
    numeric: true,
    appliesTo: hasFigures,
    value: (job) => job.memory.peak_bytes,
    cell: (job) => bytes(job.memory.peak_bytes),
  },
];

export const applies = (column: Column, job: Job) => column.appliesTo?.(job) ?? true;

/** A cluster view always names the nodes, since each node has its own e17. A node names them only if they differ. */
export function columnsFor(jobs: Job[], inView: boolean): Column[] {
  return inView || new Set(jobs.flatMap((job) => job.nodes)).size > 1
    ? COLUMNS
    : COLUMNS.filter(({ id }) => id !== "node");
}

/** The order until a column is chosen: running jobs, then the others, each as the daemon gave them, newest first. */
export const runningFirst = (jobs: Job[]) => [...jobs].sort((a, b) => Number(a.end !== null) - Number(b.end !== null));

const words = new Intl.Collator("en", { numeric: true });

/** A job without the figure comes last either way: it is not a zero. */
export function sorted(jobs: Job[], column: Column, descending: boolean): Job[] {
  return jobs
    .map((job) => ({ job, value: applies(column, job) ? column.value(job) : null }))
    .sort(({ value: a }, { value: b }) => {
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      const order = typeof a === "number" && typeof b === "number" ? a - b : words.compare(String(a), String(b));
      return descending ? -order : order;
    })
    .map(({ job }) => job);
}
