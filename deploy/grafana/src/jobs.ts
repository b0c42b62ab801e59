// The jobs of a partition, a user and a time range; then one of them in detail.
import { VariableHide } from "@grafana/grafana-foundation-sdk/dashboard";
import { charts } from "./job-charts.js";
import { exitCodes, findings, type Scope, states } from "./job-endings.js";
import { CHOSEN, CHOSEN_PART, EVERY_RUN, gpu, gpuTotal, job, LISTED, NO_GPU, PART_GPU, total } from "./job-series.js";
import { jobLink, listing } from "./listing.js";
import { board, chooseAny, chooseListed, chooseOne, figure, UIDS } from "./parts.js";
import { cards, elapsed, endOf, last, overRange, PART, ranInRange, relabel, startOf } from "./promql.js";

/** An info series over the time range. If its labels changed while the job ran, those that it had for longest. */
const described = (info: string, key: string) => `topk by (${key}) (1, ${overRange("count_over_time", info)})`;

/** Adds the label `task`, such as `123_4`, to the tasks of arrays. */
const withTask = (info: string) =>
  relabel(`label_join(${info}, "task", "_", "array_job_id", "array_task_id")`, "task", "", "task", "_");

const listedJobs = `${withTask(described(job("info", LISTED), PART))} and on (${PART}) ${ranInRange(LISTED)}`;

const jobNumbers = relabel(
  `label_join(${listedJobs}, "text", " ", "job_id", "task", "user")`,
  "text",
  "$1 $2",
  "text",
  "(.*)  (.*)",
);

const jobChoices = `group by (text) (label_join(${jobNumbers}, "text", " ", "text", "name"))`;

// Grafana hands a variable's regex the labels unescaped. So there is one label, with the id first and the user's text
// last, and the regex is tied to both ends of the line.
const JOB_CHOICE = String.raw`/^\{text="(?<text>(?<value>\S+) [\s\S]*)"\} \S+ \S+$/`;

// Each node notes its own start, so a run is the chosen part and the parts that overlap it in time.
const partsOfRun =
  `${startOf(EVERY_RUN)} <= on (cluster) group_left () max by (cluster) ${endOf(CHOSEN_PART)} and ` +
  `${endOf(EVERY_RUN)} >= on (cluster) group_left () min by (cluster) (${startOf(CHOSEN_PART)})`;

const START = '/start="([0-9]+)"/';

const variables = [
  chooseAny({
    name: "cluster",
    label: "Cluster",
    description: "Slurm's name for it. For jobs from `gpuyard run`, the machine's name.",
    query: "label_values(gpuyard_job_info, cluster)",
  }),
  chooseAny({
    name: "partition",
    label: "Partition",
    description: "Slurm's partition. For jobs from `gpuyard run`, the owner's primary group.",
    query: 'label_values(gpuyard_job_info{cluster=~"$cluster"}, partition)',
  }),
  chooseAny({
    name: "user",
    label: "User",
    description: "Narrows the list. It hides nothing: every viewer can choose any user.",
    query: 'label_values(gpuyard_job_info{cluster=~"$cluster", partition=~"$partition"}, user)',
  }),
  chooseOne({
    name: "job",
    label: "Job",
    description:
      "The jobs in the table, highest id first. Type an id, a name or an array task such as 123_4 to find one.",
    query: `query_result(${jobChoices})`,
  }).regex(JOB_CHOICE),
  chooseOne({
    name: "start",
    label: "Run",
    description: "A requeued job keeps its id. Its runs are named by their start in epoch seconds, newest first.",
    query: `query_result(group by (start) ${ranInRange(`${LISTED}, job_id="$job"`)})`,
  }).regex(START),
  chooseListed({
    name: "parts",
    label: "Parts",
    description: "The starts that the run's nodes have noted.",
    query: `query_result(group by (start) (${partsOfRun}))`,
  })
    .regex(START)
    .hide(VariableHide.HideVariable),
  chooseAny({
    name: "gpu",
    label: "GPU",
    description: "The GPUs that were allocated to the job, whether or not it used them.",
    query: `query_result(group by (card, uuid) (${cards(last(gpu("info", CHOSEN)), PART_GPU)}))`,
  }).regex('/card="(?<text>[^"]+)".*uuid="(?<value>[^"]+)"/'),
];

const OF_LIST: Scope = { parts: LISTED, accounted: 'cluster=~"$cluster", user=~"$user"', runs: 3 };
const OF_CHOSEN: Scope = { parts: CHOSEN, accounted: CHOSEN, runs: 1 };

const FAILURES = ["failed", "timeout", "out-of-memory", "node-failure"];

const STATE = {
  id: "state",
  heading: "State",
  source: "states",
  width: 140,
  colours: { running: "blue", succeeded: "green", ...Object.fromEntries(FAILURES.map((state) => [state, "red"])) },
};

const SEVERITY = {
  id: "severity",
  heading: "Severity",
  width: 100,
  colours: { critical: "red", warning: "orange", good: "green" },
};

/** The GPUs that had the whole GPU's load and memory for a twentieth of the time, as in a job's report. */
function withCardFigures(filter: string) {
  const seconds = `(${gpuTotal("card_figures_seconds_total", filter)} > 0)`;
  return `${seconds} unless ${seconds} < 0.05 * ${gpuTotal("sampled_seconds_total", filter)}`;
}

const WHOSE = { id: "of_card", heading: "Figures of", words: { 1: "the whole GPU" } };

const listed = (query: string) => `(${query}) and on (${PART}) ${ranInRange(LISTED)}`;
const overListedGpus = (name: string) => `sum by (${PART}) (${gpuTotal(name, LISTED)})`;

const jobList = listing({
  title: "Jobs in the time range",
  description:
    "Every job that ran at some time in the range, with or without GPUs: a row for each run and node. Figures cover " +
    "the job from its start. CPU load is a share of the allocated cores, and GPU load the mean over the allocated " +
    "GPUs, so cards that were never touched pull it down. The finding is the job's most important one. " +
    "Click an id to see that job below, with all of its findings.",
  width: 24,
  height: 9,
  empty: "No jobs in this time range",
  key: PART,
  rows: listedJobs,
  sources: { states: listed(states(OF_LIST)), finding: listed(findings(OF_LIST, ', number="0"')) },
  highestFirst: "Started",
  columns: [
    { id: "job_id", heading: "Job", link: jobLink("cluster", "partition", "user") },
    { id: "task", heading: "Array task" },
    { id: "name", heading: "Name", width: 160 },
    { id: "user", heading: "User" },
    STATE,
    { id: "title", heading: "Finding", source: "finding", width: 260 },
    { ...SEVERITY, source: "finding" },
    { id: "partition", heading: "Partition" },
    { id: "node", heading: "Node" },
    { id: "started", heading: "Started", width: 170, unit: "dateTimeAsIso", query: `1000 * ${ranInRange(LISTED)}` },
    { id: "duration", heading: "Ran for", unit: "dthms", query: listed(elapsed(LISTED)) },
    { id: "cores", heading: "Cores", query: listed(total("cpu_allocated_cores", LISTED)) },
    {
      id: "cpu_load",
      heading: "CPU load",
      unit: "percentunit",
      query: listed(
        `${total("cpu_seconds_total", LISTED)} / (${elapsed(LISTED)} * ${total("cpu_allocated_cores", LISTED)} > 0)`,
      ),
    },
    { id: "ram", heading: "Peak RAM", unit: "bytes", query: listed(total("memory_peak_bytes", LISTED)) },
    {
      id: "gpus",
      heading: "GPUs",
      query: listed(`count by (${PART}) (${gpuTotal("info", LISTED)}) or 0 * ${startOf(LISTED)}`),
    },
    {
      id: "gpu_load",
      heading: "GPU load",
      unit: "percentunit",
      query: listed(`${overListedGpus("busy_seconds_total")} / (${overListedGpus("sampled_seconds_total")} > 0)`),
    },
    { ...WHOSE, query: listed(`group by (${PART}) (${withCardFigures(LISTED)})`) },
    {
      id: "contended",
      heading: "With an intruder",
      unit: "dthms",
      query: listed(`max by (${PART}) (${gpuTotal("contended_seconds_total", LISTED)}) > 0`),
    },
    {
      id: "wrong",
      heading: "On a wrong GPU",
      unit: "dthms",
      query: listed(total("wrong_gpu_seconds_total", LISTED)),
    },
    {
      id: "simulated",
      heading: "Simulated",
      words: { 1: "simulated" },
      query: listed(`group by (${PART}) (${last(gpu("info", `${LISTED}, simulated="true"`))})`),
    },
    { id: "cluster", heading: "Cluster" },
    { id: "start", heading: "Run", width: 110 },
    { id: "evidence", heading: "Evidence", source: "finding", width: 500 },
    { id: "advice", heading: "Advice", source: "finding", width: 500 },
  ],
});

// A card that was shared at any time counts as shared.
const allocated =
  `${described(gpu("info", `${CHOSEN}, shared="true"`), PART_GPU)} or on (${PART_GPU}) ` +
  described(gpu("info", CHOSEN), PART_GPU);

const unread =
  `topk by (${PART_GPU}) (1, ${last(gpu("not_measured", CHOSEN))} == 1) unless on (${PART_GPU}) ` +
  gpuTotal("sampled_seconds_total");

const NOT_MEASURED = {
  "no-reading": "the GPU gave no readings",
  "no-load-from-driver": "the driver gives no load for this GPU",
  "processes-alike": "the driver does not tell the load of single processes here",
  "outside-server": "the work was done by a process outside the job",
};

const ending = [
  listing({
    title: "Name and state",
    description:
      "A row for each node. A node knows a Slurm job that succeeded, was cancelled or timed out only as `ended`. " +
      "Slurm's own state and exit code show where Prometheus scrapes a cluster view that has `sacct`.",
    width: 24,
    height: 4,
    empty: "No job is chosen",
    key: PART,
    rows: withTask(described(job("info"), PART)),
    sources: { states: states(OF_CHOSEN), exit_codes: exitCodes(OF_CHOSEN) },
    lowestFirst: ["Node"],
    columns: [
      { id: "job_id", heading: "Job" },
      { id: "task", heading: "Array task" },
      { id: "name", heading: "Name" },
      { id: "user", heading: "User" },
      { id: "account", heading: "Account" },
      { id: "partition", heading: "Partition" },
      { id: "node", heading: "Node" },
      STATE,
      { id: "exit_code", heading: "Exit code", source: "exit_codes" },
    ],
  }),
  listing({
    title: "Findings",
    description:
      "What held the job back, the most important first. Each node judges its own part of a job, once that has " +
      "ended. `gpuyard report` also judges a running job, and on a cluster view all of a job's nodes together.",
    width: 24,
    height: 7,
    empty: "No findings. A job gets them when it has ended.",
    key: `${PART}, number`,
    rows: findings(OF_CHOSEN),
    numberedBy: "number",
    columns: [
      SEVERITY,
      { id: "title", heading: "Finding", width: 260, wraps: true },
      { id: "evidence", heading: "Evidence", wraps: true },
      { id: "advice", heading: "Advice", wraps: true },
      { id: "node", heading: "Node", width: 120 },
    ],
  }),
];

const summary = [
  figure({
    title: "Ran for",
    description: "From the job's start to its end or its last sample, on the node where it ran longest.",
    width: 4,
    unit: "dthms",
    query: `max(${elapsed(CHOSEN)})`,
  }),
  figure({
    title: "Mean CPU load",
    description: "CPU time as a share of what the allocated cores could have given. The rest was kept from other jobs.",
    width: 5,
    unit: "percentunit",
    query: `sum(${total("cpu_seconds_total")}) / (sum(${elapsed(CHOSEN)} * ${total("cpu_allocated_cores")}) > 0)`,
  }),
  figure({
    title: "Peak RAM of the limit",
    description:
      "The highest sample, on the node that came nearest to its limit. If it is low, ask for less next time.",
    width: 5,
    unit: "percentunit",
    query: `max(${total("memory_peak_bytes")} / ${total("memory_limit_bytes")})`,
  }),
  figure({
    title: "Mean GPU load",
    description:
      "Over all of the job's GPUs and its whole run, start-up included. About 90 % is a job that feeds them well, unless " +
      "the table below says that the figures are of the whole GPU.",
    width: 5,
    unit: "percentunit",
    empty: NO_GPU,
    query: `sum(${gpuTotal("busy_seconds_total")}) / (sum(${gpuTotal("sampled_seconds_total")}) > 0)`,
  }),
  figure({
    title: "GPU energy",
    description: "What all of the job's GPUs drew while it had them, idle or not. A shared card counts whole.",
    width: 5,
    unit: "watth",
    empty: NO_GPU,
    query: `sum(${gpuTotal("energy_joules_total")}) / 3600`,
  }),
  listing({
    title: "Allocated GPUs",
    description:
      "Each GPU's figures for the whole run. One at 0 % was allocated and never used. On a shared card, load and " +
      "memory are this job's own unless marked as the whole GPU's, while power and PCIe are always the whole GPU's. " +
      "An intruder is a process without a booking.",
    width: 24,
    height: 5,
    empty: "No GPU",
    key: PART_GPU,
    rows: allocated,
    sources: { unread },
    lowestFirst: ["Node", "GPU"],
    columns: [
      { id: "node", heading: "Node" },
      { id: "gpu", heading: "GPU" },
      { id: "model", heading: "Model" },
      {
        id: "load",
        heading: "Mean load",
        unit: "percentunit",
        query: `${gpuTotal("busy_seconds_total")} / (${gpuTotal("sampled_seconds_total")} > 0)`,
      },
      { id: "peak", heading: "Peak memory", unit: "bytes", query: gpuTotal("memory_peak_bytes") },
      { ...WHOSE, query: `group by (${PART_GPU}) (${withCardFigures(CHOSEN)})` },
      {
        id: "contended",
        heading: "With an intruder",
        unit: "dthms",
        query: `${gpuTotal("contended_seconds_total")} > 0`,
      },
      { id: "reason", heading: "Not measured", source: "unread", words: NOT_MEASURED },
      { id: "shared", heading: "Shared", words: { true: "yes", false: "no" } },
      { id: "simulated", heading: "Simulated", words: { true: "simulated", false: "no" } },
      { id: "uuid", heading: "UUID" },
    ],
  }),
];

export const jobs = board({
  uid: UIDS.jobs,
  title: "gpuyard: jobs",
  description: "Find a job by partition, user and time, and see what it did with its cores, RAM and GPUs.",
  variables,
  rows: [
    { title: "Jobs", panels: [jobList] },
    { title: "Job ${job:raw}", panels: [...ending, ...summary, ...charts] },
  ],
});
