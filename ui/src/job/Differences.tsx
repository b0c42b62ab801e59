// Two jobs' summaries, figure by figure.
import { gpuLoad, gpuMemory, gpuTotal } from "../api/figures";
import { hasCardFigures } from "../api/jobs";
import type { Job, JobGpu, Reading } from "../api/types";
import { known } from "../numbers";
import { duration } from "../text/time";
import { bytes, cores, energy, MISSING, percent, plain, rate, watts, type Format } from "../text/units";
import { PairTable, type Pair } from "./PairTable";
import { secondsIn } from "./Phases";
import type { Run } from "./runs";

interface Figure {
  title: string;
  value: (run: Run) => Reading;
  format: Format;
  /** What the value stands for, where that is more than the title says. */
  scope?: (job: Job) => string | false;
}

const time: Format = (seconds) => (seconds === null ? MISSING : duration(seconds));
const ofJob = (value: (job: Job) => Reading) => (run: Run) => value(run.job);
const overNodes = ({ nodes }: Job) => nodes.length > 1 && `sum of ${nodes.length} nodes`;

function overGpus(how: string, field: (gpu: JobGpu) => Reading) {
  return ({ gpus }: Job) => gpus.length > 1 && `${how} of ${known(gpus.map(field)).length}`;
}

const orWholeGpu = (scope: (job: Job) => string | false) => (job: Job) =>
  [scope(job), hasCardFigures(job.gpus) && "whole GPU"].filter(Boolean).join(", ");

const summed = (field: (gpu: JobGpu) => Reading) => ({
  value: (run: Run) => gpuTotal(run.job, field),
  scope: (job: Job) =>
    [overGpus("sum", field)(job), job.gpus.some((gpu) => gpu.shared) && "whole GPU"].filter(Boolean).join(", "),
});

const GROUPS: Record<string, Figure[]> = {
  "Time and host": [
    { title: "Elapsed", value: ofJob((job) => job.elapsed_seconds), format: time },
    { title: "Start-up", value: (run) => secondsIn(run, "start-up"), format: time },
    { title: "Steady work", value: (run) => secondsIn(run, "work"), format: time },
    { title: "Cores available", value: ofJob((job) => job.cpu.allocated_cores), format: cores },
    { title: "CPU load, mean", value: ofJob((job) => job.cpu.mean_cores), format: cores, scope: overNodes },
    { title: "RAM, peak", value: ofJob((job) => job.memory.peak_bytes), format: bytes, scope: overNodes },
    { title: "I/O read", value: ofJob((job) => job.io.read_bytes), format: bytes },
  ],
  GPUs: [
    { title: "Number of GPUs", value: ofJob((job) => job.gpus.length || null), format: plain },
    {
      title: "GPU load, mean",
      value: ofJob(gpuLoad),
      format: percent,
      scope: orWholeGpu(overGpus("mean", (gpu) => gpu.mean_utilization_percent)),
    },
    {
      title: "GPU memory, peak",
      value: ofJob(gpuMemory),
      format: bytes,
      scope: orWholeGpu(overGpus("highest", (gpu) => gpu.peak_memory_bytes)),
    },
    { title: "PCIe to GPU", ...summed((gpu) => gpu.mean_pcie_to_gpu_bytes_per_second), format: rate },
    { title: "PCIe from GPU", ...summed((gpu) => gpu.mean_pcie_from_gpu_bytes_per_second), format: rate },
    { title: "Power", ...summed((gpu) => gpu.mean_power_watts), format: watts },
    { title: "Energy", ...summed((gpu) => gpu.energy_joules), format: energy },
  ],
};

export function Change({ from, to, format }: { from: Reading; to: Reading; format: Format }) {
  if (from === null || to === null) return <span class="muted">{MISSING}</span>;
  if (format(from) === format(to)) return <span class="muted">same</span>;
  const sign = to > from ? "+" : "−";
  // A share of a percentage would be mistaken for its points.
  if (format === percent) return <b>{`${sign}${Math.abs(Math.round(to) - Math.round(from))} points`}</b>;
  const size = Math.abs(to - from);
  if (size < from / 100) return <span class="muted">within 1 %</span>;
  const share = to >= 3 * from ? `${plain(to / from)} ×` : sign + percent((100 * size) / from);
  return (
    <>
      <b>{sign + format(size)}</b> {from > 0 && <small>{share}</small>}
    </>
  );
}

function Value({ figure: { value, format, scope }, run }: { figure: Figure; run: Run }) {
  const note = value(run) !== null && scope?.(run.job);
  return (
    <td class="number">
      {format(value(run))} {note && <small>{note}</small>}
    </td>
  );
}

function Group({ title, figures, earlier, later }: Pair & { title: string; figures: Figure[] }) {
  const rows = figures
    .map((figure) => ({ figure, from: figure.value(earlier), to: figure.value(later) }))
    .filter(({ from, to }) => (from ?? to) !== null);
  if (rows.length === 0) return null;
  return (
    <PairTable title={title} earlier={earlier} later={later}>
      {rows.map(({ figure, from, to }) => (
        <tr key={figure.title}>
          <th scope="row">{figure.title}</th>
          <Value figure={figure} run={earlier} />
          <Value figure={figure} run={later} />
          <td class="number change">
            <Change from={from} to={to} format={figure.format} />
          </td>
        </tr>
      ))}
    </PairTable>
  );
}

export function Differences({ earlier, later }: Pair) {
  return (
    <div class="pair differences">
      {Object.entries(GROUPS).map(([title, figures]) => (
        <Group key={title} title={title} figures={figures} earlier={earlier} later={later} />
      ))}
    </div>
  );
}
