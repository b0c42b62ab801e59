import { jobGpuLabel } from "../api/jobs";
import type { Job, JobGpu } from "../api/types";
import { ratio } from "../numbers";
import { bytes, energy, percent, rate, watts } from "../text/units";
import { Simulated } from "../widgets/Badge";
import { Meter } from "../widgets/Meter";

const FIGURES = ["Mean load", "Peak memory", "PCIe to GPU (Rx)", "PCIe from GPU (Tx)", "Mean power", "Energy"];

/** The summary again, GPU by GPU. */
export function GpuTable({ job, singledOut = [] }: { job: Job; singledOut?: JobGpu[] }) {
  return (
    <section class="card scroller" tabIndex={0} aria-label="Each GPU">
      <table>
        <thead>
          <tr>
            <th>GPU</th>
            {FIGURES.map((title) => (
              <th key={title} class="number">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {job.gpus.map((gpu, place) => (
            <tr key={place} class={singledOut.includes(gpu) ? "singled-out" : undefined}>
              <th scope="row" title={gpu.uuid}>
                {jobGpuLabel(job, gpu)} {gpu.simulated && <Simulated />} {gpu.shared && <span class="tag">shared</span>}
              </th>
              <td class="number">
                {percent(gpu.mean_utilization_percent)}
                <Meter fraction={ratio(gpu.mean_utilization_percent, 100)} colour="gpu" />
              </td>
              <td class="number">
                {bytes(gpu.peak_memory_bytes)}{" "}
                {gpu.memory_limit_bytes !== null && <span class="muted">of {bytes(gpu.memory_limit_bytes)}</span>}
              </td>
              <td class="number">{rate(gpu.mean_pcie_to_gpu_bytes_per_second)}</td>
              <td class="number">{rate(gpu.mean_pcie_from_gpu_bytes_per_second)}</td>
              <td class="number">{watts(gpu.mean_power_watts)}</td>
              <td class="number">{energy(gpu.energy_joules)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
