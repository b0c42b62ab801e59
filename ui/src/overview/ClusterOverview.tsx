// The overview of a cluster view.
import { getMachine, type ApiError } from "../api/client";
import { epoch } from "../api/jobs";
import type { NodeList, NodeSummary, Reading } from "../api/types";
import { usePolling } from "../api/usePolling";
import { useParam } from "../app/address";
import { useTitle } from "../app/useTitle";
import { ratio, sum } from "../numbers";
import { count, MISSING, percent, plural } from "../text/units";
import { Simulated } from "../widgets/Badge";
import { Failure, Loading, Notice, Outage } from "../widgets/Notice";
import { Tile } from "../widgets/Tile";
import { CLUSTER_PERIOD_SECONDS, ViewProblem } from "../widgets/ViewProblem";
import { GpusNow } from "./GpusNow";
import { Jobs } from "./Jobs";
import { NodeMap } from "./NodeMap";
import { Queue } from "./Queue";

/** What a node that is down last said is left out. */
function Totals({ nodes }: { nodes: NodeSummary[] }) {
  const up = nodes.filter((node) => node.up);
  const total = (field: "gpus" | "free" | "kept" | "booked" | "idle" | "faulty" | "measured") =>
    sum(up.map((node) => node[field]));
  const figure = (gpus: Reading) => (gpus === null ? MISSING : count(gpus));
  const of = (gpus: Reading) => (gpus === null ? "" : `of ${plural(gpus, "GPU")}`);
  const loads = up.map(({ measured, mean_utilization_percent: load }) => (load === null ? null : measured * load));
  const load = ratio(sum(loads), total("measured"));
  const ofAll = of(total("gpus"));
  const kept = total("kept");
  const down = nodes.length - up.length;
  const failing = up.filter((node) => node.driver_failing).length;
  const faulty = figure(total("faulty"));
  return (
    <section class="summary" aria-label="The cluster now">
      <Tile title="Nodes" kind="up" value={count(up.length)} detail={down > 0 ? `${count(down)} down` : "none down"} />
      <Tile title="Free" value={figure(total("free"))} detail={kept ? `${ofAll}, ${count(kept)} kept` : ofAll} />
      <Tile title="Booked" kind="or in use" value={figure(total("booked"))} detail={ofAll} />
      <Tile title="Idle" value={figure(total("idle"))} detail="booked, with no load" />
      {failing === 0 ? (
        <Tile title="Faulty" value={faulty} detail={ofAll} />
      ) : (
        <Tile title="Faulty" value={`${faulty} + ${plural(failing, "node")}`} detail="whose driver lists no GPU" />
      )}
      <Tile title="GPU load" kind="mean" value={percent(load)} detail={of(total("measured"))} />
    </section>
  );
}

function ChosenNode({ name, down }: { name: string; down: boolean }) {
  const { data, error, outdated } = usePolling(
    name,
    () => getMachine(name),
    () => CLUSTER_PERIOD_SECONDS,
  );
  if (!data) return error ? <Failure error={error} /> : <Loading />;
  return (
    <div class="part" aria-busy={outdated}>
      <GpusNow machine={data} inView down={down} />
      <Queue machine={data} />
    </div>
  );
}

export function ClusterOverview({ list, error }: { list: NodeList; error?: ApiError }) {
  const { nodes, problem } = list;
  const chosen = useParam("node") ?? (nodes.length === 1 ? nodes[0]?.node : undefined);
  useTitle("Cluster");
  return (
    <>
      <header class="heading-line">
        <h1>Cluster</h1>
        {nodes.some((node) => node.simulated) && <Simulated />}
      </header>
      <ViewProblem list={list} stale="The nodes and running jobs" />
      {nodes.length > 0 && <Totals nodes={nodes} />}
      {nodes.length > 1 && <NodeMap nodes={nodes} chosen={chosen} />}
      {nodes.length === 0 && problem === null && (
        <Notice title="No nodes yet">
          <p>They appear once Prometheus has scraped the /metrics of their gpuyard daemons.</p>
        </Notice>
      )}
      {chosen !== undefined && <ChosenNode name={chosen} down={nodes.some(({ node, up }) => node === chosen && !up)} />}
      <Jobs now={epoch(list.time)} inView />
      {error && <Outage error={error} />}
    </>
  );
}
