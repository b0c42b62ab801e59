import { Swatch } from "../chart/Legend";
import type { Run } from "./runs";

/** One of two jobs, with the line that it has on the charts. */
export function RunName({ run }: { run: Run }) {
  return (
    <span class="run-name">
      <Swatch trace={run.look} />
      {run.label}
    </span>
  );
}
