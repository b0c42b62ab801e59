import { getMachine } from "../api/client";
import { epoch } from "../api/jobs";
import type { Machine } from "../api/types";
import { usePolling } from "../api/usePolling";
import { useCarried } from "../app/links";
import { useTitle } from "../app/useTitle";
import { clamp } from "../numbers";
import { Failure, Loading, Outage } from "../widgets/Notice";
import { useNodes } from "../widgets/ViewProblem";
import { ClusterOverview } from "./ClusterOverview";
import { GpusNow } from "./GpusNow";
import { Jobs } from "./Jobs";
import { Queue } from "./Queue";

function software({ driver, version }: Machine): string {
  const name = driver.simulated ? "simulated driver" : "driver";
  return `${driver.version ? `${name} ${driver.version} · ` : ""}gpuyard ${version}`;
}

function MachineOverview() {
  const { data: machine, error } = usePolling(
    "",
    () => getMachine(),
    (answer) => clamp(answer.interval_seconds, 2, 15),
  );
  useTitle(machine?.node ?? "Overview");
  if (!machine) return error ? <Failure error={error} /> : <Loading />;
  return (
    <>
      <header class="heading-line">
        <h1>{machine.node}</h1>
        <p class="muted">{software(machine)}</p>
      </header>
      <GpusNow machine={machine} />
      <Queue machine={machine} />
      <Jobs now={epoch(machine.time)} reservations={machine.reservations} />
      {error && <Outage error={error} />}
    </>
  );
}

export function OverviewPage() {
  const { data, error } = useNodes();
  useCarried(); // for the links to jobs in the GPUs and the queue
  if (!data) return error ? <Failure error={error} /> : <Loading />;
  return data.is_view ? <ClusterOverview list={data} error={error} /> : <MachineOverview />;
}
