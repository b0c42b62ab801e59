// The chosen job over time.
import { CHOSEN_GPUS, gpu, job, NO_GPU, PART_GPU } from "./job-series.js";
import { chart } from "./parts.js";
import { cards, counting, jobMean, relabel, WINDOW } from "./promql.js";

const ELAPSED = job("elapsed_seconds_total");
const HELD = gpu("allocated_seconds_total");
const CARDS = cards(gpu("info"), PART_GPU);

const byNode = (query: string) => `max by (node) (${query})`;
const byCard = (query: string) => `max by (card) (${query} * on (${PART_GPU}) group_left (card) ${CARDS})`;

/** Marks a line as the whole GPU's wherever `when` has a value. */
function byMarkedCard(query: string, when: string) {
  const marked = `${relabel(`${CARDS} and on (${PART_GPU}) ${when}`, "card", "$1 (whole GPU)", "card", "(.*)")} or on (${PART_GPU}) ${CARDS}`;
  return `max by (card) (${query} * on (${PART_GPU}) group_left (card) (${marked}))`;
}

/** For readings that only the whole GPU has: marks them where the job did not have it to itself. */
const byWholeCard = (query: string) => byMarkedCard(query, gpu("info", `${CHOSEN_GPUS}, shared="true"`));

/** For load and memory: marks them while they are not the job's own. */
const byOwnOrCard = (query: string) => byMarkedCard(query, `(${jobMean(gpu("card_figures_seconds_total"), HELD)} > 0)`);

/** A counter stands still while there is no reading, which is not a reading of 0. */
const whileRead = (amount: string, seconds: string) =>
  `(${jobMean(gpu(amount), HELD)} unless rate(${gpu(seconds)}[${WINDOW}]) == 0)`;

const ofIntruders = (amount: string, seconds: string) =>
  byCard(jobMean(gpu(`intruders_${amount}`), gpu(`intruders_${seconds}`)));

// An ended job's limits and peaks are served for a while, and their lines should end with the others.
const whileRunning = (name: string) => byNode(`${job(name)} and ${counting(ELAPSED)}`);
const whileHeld = (series: string) => byCard(`(${series} and ${counting(HELD)})`);

// Once a fraction has been lowered, the peak so far may be from before, and would look like an overrun.
const peakUnderThisLimit =
  `(${gpu("memory_peak_bytes")} unless (${gpu("memory_peak_bytes")} > ${gpu("memory_limit_bytes")} ` +
  `and on (${PART_GPU}) ${gpu("hold_start_time_seconds", `${CHOSEN_GPUS}, hold!="0"`)}))`;

export const charts = [
  chart({
    title: "CPU load",
    description:
      "Cores kept busy, under a yellow line at the cores allocated. At the line while the GPUs wait, the CPU is what " +
      "holds the job back: give it more cores or less work per item. Level at one core, the job runs no workers. Far " +
      "below the line while the GPUs are busy, it could do with fewer cores.",
    width: 12,
    unit: "suffix:cores",
    lines: [
      { id: "used", legend: "{{node}} busy", query: byNode(jobMean(job("cpu_seconds_total"), ELAPSED)) },
      { id: "limit", legend: "{{node}} allocated", style: "limit", query: whileRunning("cpu_allocated_cores") },
    ],
  }),
  chart({
    title: "GPU load",
    description:
      "The share of time in which the GPU ran any kernel, however small. Steady near 90 % is good. Low or ragged, the " +
      "GPU is waiting: look at CPU load and PCIe for the cause. Flat at 0 %, the job holds a card that it does not use.",
    width: 12,
    unit: "percentunit",
    top: 1,
    empty: NO_GPU,
    lines: [
      {
        id: "load",
        legend: "{{card}}",
        query: byOwnOrCard(jobMean(gpu("busy_seconds_total"), gpu("sampled_seconds_total"))),
      },
      {
        id: "intruders",
        legend: "{{card}} intruders",
        style: "others",
        query: ofIntruders("busy_seconds_total", "sampled_seconds_total"),
      },
    ],
  }),
  chart({
    title: "GPU memory",
    description:
      "Memory in use, under a yellow line at what the card can hand out, or at the job's booked part of it. The dotted " +
      "line is the highest sample so far, which catches spikes that the mean hides. Near the limit, an allocation may " +
      "fail, though some frameworks reserve everything at the start. Far below it, a larger batch or a smaller card fits.",
    width: 12,
    unit: "bytes",
    empty: NO_GPU,
    lines: [
      {
        id: "used",
        legend: "{{card}} in use",
        query: byOwnOrCard(jobMean(gpu("memory_byte_seconds_total"), gpu("memory_sampled_seconds_total"))),
      },
      {
        id: "intruders",
        legend: "{{card}} intruders",
        style: "others",
        query: ofIntruders("memory_byte_seconds_total", "memory_sampled_seconds_total"),
      },
      { id: "peak", legend: "{{card}} peak", style: "peak", query: whileHeld(peakUnderThisLimit) },
      { id: "limit", legend: "{{card}} limit", style: "limit", query: whileHeld(gpu("memory_limit_bytes")) },
    ],
  }),
  chart({
    title: "RAM",
    description:
      "Anonymous plus shared memory, without the file cache, under a yellow line at the job's limit. The dotted line " +
      "is the highest sample so far: ask for a little more than where it ends. A line that climbs without levelling " +
      "off is a leak, and at the limit the kernel kills a process.",
    width: 12,
    unit: "bytes",
    lines: [
      {
        id: "used",
        legend: "{{node}} in use",
        query: byNode(jobMean(job("memory_byte_seconds_total"), job("memory_sampled_seconds_total"))),
      },
      { id: "peak", legend: "{{node}} peak", style: "peak", query: whileRunning("memory_peak_bytes") },
      { id: "limit", legend: "{{node}} limit", style: "limit", query: whileRunning("memory_limit_bytes") },
    ],
  }),
  chart({
    title: "PCIe",
    description:
      "Traffic to the GPU (the driver's Rx: batches, weights) and from it (Tx: results, checkpoints). Bursts are " +
      "normal. If it stays high while GPU load is low, copying is what holds the job back: keep data on the GPU, copy " +
      "larger pieces, or overlap copies with work.",
    width: 12,
    unit: "Bps",
    empty: NO_GPU,
    lines: [
      {
        id: "to",
        legend: "to {{card}}, Rx",
        query: byWholeCard(whileRead("pcie_to_gpu_bytes_total", "pcie_sampled_seconds_total")),
      },
      {
        id: "from",
        legend: "from {{card}}, Tx",
        query: byWholeCard(whileRead("pcie_from_gpu_bytes_total", "pcie_sampled_seconds_total")),
      },
    ],
  }),
  chart({
    title: "GPU power",
    description:
      "What the card draws, under a yellow line at its power limit. It is a check on GPU load: high load at little " +
      "power means kernels that are tiny, or that wait for memory or for other GPUs.",
    width: 12,
    unit: "watt",
    empty: NO_GPU,
    lines: [
      {
        id: "drawn",
        legend: "{{card}}",
        query: byWholeCard(whileRead("energy_joules_total", "power_sampled_seconds_total")),
      },
      { id: "limit", legend: "{{card}} limit", style: "limit", query: byCard(gpu("power_limit_watts")) },
    ],
  }),
];
