import { useMemo } from "preact/hooks";
import type { NodeSummary } from "../api/types";
import { setParams, useParam } from "../app/address";
import { count, percent, plural } from "../text/units";
import { Choice } from "../widgets/Choice";
import { LOAD_SHADES, loadShade } from "./shades";

/** With more nodes than this, each is a small square without a name. */
const MOST_NAMED = 48;

const KINDS: { value: string; label: string; has: (node: NodeSummary) => boolean }[] = [
  { value: "", label: "All", has: () => true },
  { value: "free", label: "Free GPUs", has: (node) => node.up && node.free > 0 },
  { value: "idle", label: "Idle GPUs", has: (node) => node.up && node.idle > 0 },
  { value: "trouble", label: "Faulty or down", has: (node) => !node.up || node.faulty > 0 || node.driver_failing },
];

const SHADES = {
  free: "all GPUs free",
  kept: "none in use, some kept for a waiting job or a reservation",
  ...LOAD_SHADES,
  "cpu-only": "no GPUs",
  faulty: "a faulty GPU or driver",
  down: "down",
};

function shadeOf(node: NodeSummary): keyof typeof SHADES {
  if (!node.up) return "down";
  if (node.faulty > 0 || node.driver_failing) return "faulty";
  if (node.gpus === 0) return "cpu-only";
  if (node.free === node.gpus) return "free";
  return node.kept && node.booked === 0 ? "kept" : loadShade(node.mean_utilization_percent);
}

function state(node: NodeSummary): string {
  const { up, driver_failing, gpus, free, kept = 0, idle, faulty, mean_utilization_percent: load } = node;
  if (!up) return "down";
  if (driver_failing) return "the GPU driver is failing";
  if (gpus === 0) return "no GPUs";
  const notes = [
    kept > 0 && `${kept} kept`,
    faulty > 0 && `${faulty} faulty`,
    idle > 0 && `${idle} idle`,
    load !== null && `load ${percent(load)}`,
  ];
  return [`${free} of ${gpus} free`, ...notes].filter(Boolean).join(" · ");
}

function NodeButton({ node, named, chosen }: { node: NodeSummary; named: boolean; chosen: boolean }) {
  const choose = () => setParams({ node: chosen ? undefined : node.node });
  if (named) {
    return (
      <button class="node" aria-pressed={chosen} onClick={choose}>
        <i class={`bar ${shadeOf(node)}`} />
        <b>{node.node}</b>
        <span class="muted">{state(node)}</span>
      </button>
    );
  }
  const text = `${node.node}: ${state(node)}`;
  // A thousand stops would bury the rest of the page. The keyboard finds a node by its name.
  return (
    <button
      class={`bar ${shadeOf(node)}`}
      title={text}
      aria-label={text}
      aria-pressed={chosen}
      tabIndex={-1}
      onClick={choose}
    />
  );
}

const byName = new Intl.Collator("en", { numeric: true });

export function NodeMap({ nodes, chosen }: { nodes: NodeSummary[]; chosen?: string }) {
  const search = useParam("find") ?? "";
  const wanted = useParam("nodes");
  const kind = KINDS.find(({ value }) => value === wanted);
  const ordered = useMemo(() => [...nodes].sort((a, b) => byName.compare(a.node, b.node)), [nodes]);
  const part = search.trim().toLowerCase();
  const shown = ordered.filter((node) => node.node.toLowerCase().includes(part) && (kind?.has(node) ?? true));
  const named = shown.length <= MOST_NAMED;
  const shades = new Set<string>(shown.map(shadeOf));

  return (
    <section class="part" aria-labelledby="nodes-title">
      <div class="part-head">
        <h2 id="nodes-title">Nodes</h2>
        <p class="muted" role="status">
          {shown.length < nodes.length && `${count(shown.length)} of `}
          {plural(nodes.length, "node")}
        </p>
        <div class="filters">
          <input
            type="search"
            aria-label="Find a node"
            placeholder="Find a node"
            autocapitalize="off"
            value={search}
            onInput={(event) => setParams({ find: event.currentTarget.value }, "replace")}
          />
          <Choice
            label="Which nodes"
            options={KINDS}
            value={kind?.value ?? ""}
            onChange={(value) => setParams({ nodes: value })}
          />
        </div>
      </div>
      <figure class="card timeline">
        <div class={named ? "node-list" : "node-map"}>
          {shown.map((node) => (
            <NodeButton key={node.node} node={node} named={named} chosen={node.node === chosen} />
          ))}
          {shown.length === 0 && <p class="muted">No node matches.</p>}
        </div>
        <figcaption>
          {Object.entries(SHADES).map(
            ([shade, meaning]) =>
              shades.has(shade) && (
                <span key={shade}>
                  <i class={`bar ${shade}`} /> {meaning}
                </span>
              ),
          )}
          {shown.length > 0 && <span>Choose a node to see its GPUs.</span>}
        </figcaption>
      </figure>
    </section>
  );
}
