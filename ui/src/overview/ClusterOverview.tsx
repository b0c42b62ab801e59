// The overview of a cluster view.
import { getMachine, type ApiError } from "../api/client";
import { epoch } from "../api/jobs";
import type { NodeList, NodeSummary } from "../api/types";
import { usePolling } from "../api/usePolling";
import { useParam } from "../app/address";
import { useTitle } from "../app/useTitle";
import { ratio, sum } from "../numbers";
import { duration } from "../text/time";
import { count, percent, plural } from "../text/units";
import { Simulated } from "../widgets/Badge";
import { Icon } from "../widgets/Icon";
import { Failure, Loading, Notice, Outage, sentence } from "../widgets/Notice";
import { Tile } from "../widgets/Tile";
import { GpusNow } from "./GpusNow";
import { Jobs } from "./Jobs";
import { NodeMap } from "./NodeMap";

export const CLUSTER_PERIOD_SECONDS = 5;

/** What a node that is down last said is left out. */
function Totals({ nodes }: { nodes: NodeSummary[] }) {
  const up = nodes.filter((node) => node.up);
  const total = (field: "gpus" | "free" | "booked" | "idle" | "faulty", among = up) =>
    sum(among.map((node) => node[field])) ?? 0;
  const read = up.filter((node) => node.mean_utilization_percent !== null);
  const load = ratio(sum(read.map((node) => node.gpus * (node.mean_utilization_percent ?? 0))), total("gpus", read));
  const ofAll = `of ${plural(total("gpus"), "GPU")}`;
  const down = nodes.length - up.length;
  return (
    <section class="summary" aria-label="The cluster now">
      <Tile title="Nodes" kind="up" value={count(up.length)} detail={down > 0 ? `${count(down)} down` : "none down"} />
      <Tile title="Free" value={count(total("free"))} detail={ofAll} />
      <Tile title="Booked" value={count(total("booked"))} detail={ofAll} />
      <Tile title="Idle" value={count(total("idle"))} detail="booked, with no load" />
      <Tile title="Faulty" value={count(total("faulty"))} detail={ofAll} />
      <Tile title="GPU load" kind="mean" value={percent(load)} detail={`of ${plural(total("gpus", read), "GPU")}`} />
    </section>
  );
}

function ChosenNode({ name }: { name: string }) {
  const { data, error, outdated } = usePolling(
    name,
    () => getMachine(name),
    () => CLUSTER_PERIOD_SECONDS,
  );
  if (!data) return error ? <Failure error={error} /> : <Loading />;
  return (
    <div class="part" aria-busy={outdated}>
      <GpusNow machine={data} inView />
    </div>
  );
}

export function ClusterOverview({ list, error }: { list: NodeList; error?: ApiError }) {
  const { nodes, problem, age_seconds: age } = list;
  const chosen = useParam("node") ?? (nodes.length === 1 ? nodes[0]?.node : undefined);
  useTitle("Cluster");
  return (
    <>
      <header class="heading-line">
        <h1>Cluster</h1>
        {nodes.some((node) => node.simulated) && <Simulated />}
      </header>
      {problem !== null && (
        <p class="card banner warning" role="alert">
          <Icon name="alert" />
          {sentence(problem)}{" "}
          {nodes.length > 0 && age !== null && `The nodes are as they were ${duration(Math.round(age))} ago.`} Stored
          jobs still show.
        </p>
      )}
      {nodes.length > 0 && <Totals nodes={nodes} />}
      {nodes.length > 1 && <NodeMap nodes={nodes} chosen={chosen} />}
      {nodes.length === 0 && problem === null && (
        <Notice title="No nodes yet">
          <p>They appear once Prometheus has scraped the /metrics of their gpuyard daemons.</p>
        </Notice>
      )}
      {chosen !== undefined && <ChosenNode name={chosen} />}
      <Jobs now={epoch(list.time)} />
      {error && <Outage error={error} />}
    </>
  );
}
