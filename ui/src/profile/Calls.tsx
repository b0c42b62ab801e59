// The owner's view of a stretch: a flame graph, the choices for it, and the top lines of their code.
import { useMemo } from "preact/hooks";
import type { Profile } from "../api/types";
import { setParams, useParam } from "../app/address";
import type { Span } from "../chart/model";
import type { Run } from "../job/runs";
import { Choice, Menu } from "../widgets/Choice";
import { CodeLines } from "./CodeLines";
import { FlameGraph } from "./FlameGraph";
import { ownLines, stacksIn } from "./samples";
import { useThreadChoice, type ThreadChoice } from "./threadChoice";
import { treeOf, withoutInnerCalls } from "./tree";

function Controls({ choice, allCalls }: { choice: ThreadChoice; allCalls: boolean }) {
  return (
    <>
      {choice.hasWorkers && (
        <Choice
          label="Threads"
          options={[
            { value: "", label: "Main threads" },
            { value: "workers", label: "Workers" },
          ]}
          value={choice.workers ? "workers" : ""}
          onChange={(threads) => setParams({ threads })}
        />
      )}
      {choice.ranks.length > 1 && (
        <Menu
          label="Rank"
          options={[{ value: "", label: "All ranks" }, ...choice.ranks]}
          value={choice.rank ?? ""}
          onChange={(rank) => setParams({ rank })}
        />
      )}
      <label>
        <input type="checkbox" checked={allCalls} onChange={() => setParams({ calls: allCalls ? undefined : "all" })} />
        Calls within libraries
      </label>
    </>
  );
}

interface CallsProps {
  run: Run;
  profile: Profile;
  /** In seconds since the job's start. */
  stretch: Span;
  /** The stretch in words. */
  scope: string;
}

export function Calls({ run: { job, origin }, profile, stretch, scope }: CallsProps) {
  const choice = useThreadChoice(job, profile);
  const allCalls = useParam("calls") === "all";
  const whose = choice.workers ? "workers" : "main threads";
  const { tree, lines } = useMemo(() => {
    const stacks = stacksIn(profile, { from: origin + stretch.from, to: origin + stretch.to }, choice.includes);
    return { tree: treeOf(allCalls ? stacks : stacks.map(withoutInnerCalls), whose), lines: ownLines(stacks) };
  }, [profile, origin, stretch.from, stretch.to, choice.workers, choice.rank, allCalls]);

  return (
    <div class="calls">
      <div class="tools">
        <h4>Calls {scope}</h4>
        <Controls choice={choice} allCalls={allCalls} />
      </div>
      {tree.seconds > 0 ? (
        <FlameGraph tree={tree} />
      ) : (
        <p class="no-calls muted">No stack of these {whose} was sampled in this time range.</p>
      )}
      {lines.length > 0 && (
        <CodeLines label="Your most costly lines, including the libraries that they call" lines={lines} />
      )}
    </div>
  );
}
