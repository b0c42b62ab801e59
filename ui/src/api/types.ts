// The parts of docs/reference/api.md that the pages read.

/** `null` is a reading that nobody has; it must never be shown as 0. */
export type Reading = number | null;

export interface GpuIdentity {
  /** A log may not say. */
  uuid: string | null;
  index: number | null;
  mig_instance: number | null;
}

export interface JobGpu extends GpuIdentity {
  node: string | null;
  name: string | null;
  simulated: boolean;
  shared: boolean;
  /** At some time it was booked in part, or together with other jobs. */
  fraction: boolean;
  /** Load and memory are the whole card's. */
  card_figures: boolean;
  contended_seconds: number;
  /** Why there is no load, where that is known. */
  not_measured: string | null;
  mean_utilization_percent: Reading;
  peak_memory_bytes: Reading;
  memory_limit_bytes: Reading;
  mean_power_watts: Reading;
  energy_joules: Reading;
  mean_pcie_to_gpu_bytes_per_second: Reading;
  mean_pcie_from_gpu_bytes_per_second: Reading;
}

/** A GPU that the job's processes were on, though it was not given it. */
export interface WrongGpu {
  uuid: string;
  label: string;
  seconds: number;
  peak_utilization_percent: Reading;
  peak_memory_bytes: Reading;
}

export interface ArrayTask {
  job_id: number;
  task_id: number;
}

export const JOB_STATES = [
  "waiting",
  "running",
  "succeeded",
  "failed",
  "cancelled",
  "timeout",
  "out-of-memory",
  "node-failure",
  "preempted",
  "requeued",
  "ended",
] as const;

export type JobState = (typeof JOB_STATES)[number];

export interface JobEvent {
  time: string;
  kind: string;
  text: string;
}

/** A line of the user's code, and its share of the time from 0 to 1. */
export interface CodeShare {
  file: string;
  line: number;
  function: string;
  share: number;
}

export interface Finding {
  code: string;
  severity: "good" | "note" | "warning" | "critical";
  title: string;
  evidence: string;
  /** What can be pasted stands between backticks. */
  advice: string | null;
  from: string | null;
  to: string | null;
  /** Places in the job's list of GPUs. Empty: the job as a whole. */
  gpus: number[];
  gpu_hours: Reading;
  /** Only for the owner. The largest share comes first. */
  where?: CodeShare[] | null;
}

/** How the sampling of a job's Python stacks went. */
export interface Sampling {
  sampled_seconds: number;
  /** The answer is for the owner, who may see files and functions. */
  unlocked: boolean;
  /** Why some or all stacks could not be read. */
  problem: string | null;
}

/** The tasks of a submitted array that are in one state. */
export interface TaskGroup {
  state: JobState;
  count: number;
  /** Such as "1-3,5,10-40:10", where 10 is a step. */
  tasks: string;
}

/** Covers the tasks that have started. */
export interface ArraySummary {
  tasks: number;
  running: number;
  shortest: { id: string; elapsed_seconds: number };
  longest: { id: string; elapsed_seconds: number };
  median_elapsed_seconds: number;
  cpu_seconds: Reading;
  allocated_core_seconds: Reading;
  peak_memory_bytes: Reading;
  gpu_seconds: number;
  mean_utilization_percent: Reading;
  peak_gpu_memory_bytes: Reading;
  energy_joules: Reading;
  simulated: boolean;
  /** Each is worded for the task that `example` names. */
  findings: (Finding & { tasks: number; example: string })[];
}

export interface Job {
  /** `null` while a job that was not submitted waits, when it is only ever listed. */
  id: string;
  cluster: string | null;
  kind: string;
  name: string;
  /** Empty for a file. */
  user: string;
  partition: string | null;
  account: string | null;
  array: ArrayTask | null;
  nodes: string[];
  /** More than `nodes` has, if this covers only a part of the job. */
  node_count: number | null;
  start: string;
  end: string | null;
  elapsed_seconds: number;
  state: JobState;
  outcome: string | null;
  exit_code: number | null;
  signal: number | string | null;
  cpu: { allocated_cores: Reading; requested: boolean; seconds: Reading; mean_cores: Reading; peak_cores: Reading };
  memory: { limit_bytes: Reading; requested: boolean; peak_bytes: Reading; mean_bytes: Reading };
  io: { read_bytes: Reading; written_bytes: Reading };
  gpus: JobGpu[];
  wrong_gpus: WrongGpu[];
  events: JobEvent[];
  marks?: { time: string; text: string }[];
  findings: Finding[];
  stacks?: Sampling | null;
  /** When `gpuyard submit` queued it. */
  submitted?: string;
  /** It was cancelled or refused while it waited. */
  never_started?: boolean;
  waits_because?: string;
  /** Only a submitted array as a whole has these. Its own figures are then empty. */
  task_states?: TaskGroup[];
  array_summary?: ArraySummary;
  slurm?: Allocation;
}

/** What a job asked of Slurm. From `gpus` on, only a cluster view knows it. */
export interface Allocation {
  nodes: number | null;
  tasks: number | null;
  cores_per_task: number | null;
  gpus: number | null;
  qos: string | null;
  time_limit_seconds: number | null;
  suspended_seconds: number | null;
  components: string[];
}

export interface JobList {
  jobs: Job[];
  next: string | null;
}

export type Columns = Partial<Record<string, Reading[]>>;

export interface NodeSeries {
  node: string;
  time: number[];
  seconds: number[];
  columns: Columns;
  gpus: (GpuIdentity & { columns: Columns })[];
}

export interface Phase {
  kind: "start-up" | "work" | "pause" | "idle-tail";
  from: number;
  to: number;
}

export interface Series {
  expired: boolean;
  step_seconds: number | null;
  nodes: NodeSeries[];
  phases: Phase[];
}

export interface StackFrame {
  /** Empty for a C function. */
  file: string;
  function: string;
  /** 0 in a library. */
  line: number;
  /** Empty for the user's own code. */
  library: string;
}

export interface StackSample {
  /** A place in the profile's `stacks`. */
  stack: number;
  /** Summed over threads. */
  seconds: number;
  worker?: boolean;
  /** A place in the job's `gpus`. */
  gpu?: number;
  rank?: number;
}

export interface Profile {
  frames: StackFrame[];
  /** `frames` are places in the list above, outermost first. There are none if they were not read or not kept. */
  stacks: { frames: number[]; kind: string }[];
  /** In epoch seconds. */
  slices: { from: number; to: number; samples: StackSample[] }[];
}

/** An id alone means the newest job of that id. */
export interface JobAddress {
  id: string;
  at?: string;
  cluster?: string;
  /** The token from the owner's link. It is for this job's API calls only, and no link to a page carries it. */
  owner?: string;
}

/** All that a job's page shows. */
export interface Report {
  job: Job;
  series: Series;
  /** Only for the owner. */
  profile?: Profile | null;
  /** Why the daemon gave no profile. */
  profileProblem?: string;
  /** When the file was saved, if the job had not ended by then. */
  saved_at?: string | null;
}

export interface Owner {
  partition: string;
  user: string;
}

/** Whom the unbooked part of a GPU is held back for. Where pages are private, another user's has only `open_until`. */
export interface KeptFor {
  user: string;
  name: string;
  job_id: string | null;
  reservation_id: string | null;
  /** A job whose time limit ends by then can have the GPU all the same. */
  open_until: string | null;
}

/** Where pages are private, another user's entry has no id, user, name, reason, time limit or estimate. */
export interface QueueEntry {
  place: number;
  /** Only a submitted job has one while it waits. */
  id: string | null;
  user: string;
  name: string;
  gpus: number;
  fraction_bytes: Reading;
  time_seconds: Reading;
  /** How many jobs the entry stands for. */
  tasks: number;
  since: string;
  reason: string;
  estimated_start: string | null;
  estimate_basis: "time-limits" | "earlier-runs" | null;
}

/** Where pages are private, another user's has an empty id, user and name. */
export interface Reservation {
  id: string;
  user: string;
  name: string;
  gpus: number[];
  uuids: string[];
  from: string;
  until: string;
}

export interface GpuNow extends GpuIdentity {
  name: string | null;
  simulated: boolean;
  /** A newer daemon may have more states than these pages know. */
  state: string;
  kept_for?: KeptFor | null;
  /** The largest fraction that can be booked now. */
  bookable_bytes?: Reading;
  problem: string | null;
  /** The gravest first. Those that do not make the card unfit are warnings. */
  health_problems?: { problem: string; unfit: boolean; text: string; remedy: string }[];
  age_seconds: Reading;
  utilization_percent: Reading;
  memory_used_bytes: Reading;
  memory_limit_bytes: Reading;
  memory_kind?: string;
  power_watts: Reading;
  power_limit_watts: Reading;
  temperature_celsius: Reading;
  holders: {
    /** Where pages are private, another user's job has no id, name or user. */
    id: string | null;
    cluster?: string | null;
    array?: ArrayTask | null;
    name: string | null;
    user: string | null;
    since: string | null;
    until: string | null;
    idle_seconds: Reading;
    fraction_bytes: Reading;
    memory_used_bytes: Reading;
  }[];
  unbooked_processes: {
    pid: number | null;
    user: string | null;
    name: string | null;
    container?: string | null;
    since: string | null;
    memory_bytes: Reading;
  }[];
}

export interface NodeSummary {
  node: string;
  up: boolean;
  gpus: number;
  free: number;
  kept?: number;
  booked: number;
  idle: number;
  faulty: number;
  /** It has GPUs that are in no count. */
  driver_failing: boolean;
  /** The GPUs that the mean is of. */
  measured: number;
  mean_utilization_percent: Reading;
  simulated: boolean;
}

export interface NodeList {
  is_view: boolean;
  time: string;
  problem: string | null;
  age_seconds: Reading;
  nodes: NodeSummary[];
}

export interface Machine {
  node: string;
  time: string;
  version: string;
  interval_seconds: number;
  driver: { version: string | null; simulated: boolean; problem: string | null };
  gpus: GpuNow[];
  /** A cluster view may know neither of these. */
  queue?: QueueEntry[];
  reservations?: Reservation[];
}
