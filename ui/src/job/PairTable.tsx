import type { ComponentChildren } from "preact";
import { RunName } from "./RunName";
import type { Run } from "./runs";

export interface Pair {
  earlier: Run;
  later: Run;
}

/** The frame of a table whose rows have a name, a value for each of two jobs, and the change. */
export function PairTable({ title, earlier, later, children }: Pair & { title: string; children: ComponentChildren }) {
  return (
    <div class="card scroller" tabIndex={0} role="group" aria-label={title}>
      <table>
        <thead>
          <tr>
            <th>{title}</th>
            {[earlier, later].map((run) => (
              <th key={run.label} class="number">
                <RunName run={run} />
              </th>
            ))}
            <th class="number">Change</th>
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}
