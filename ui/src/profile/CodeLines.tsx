import type { CodeShare } from "../api/types";
import { percent } from "../text/units";
import { fileName } from "./samples";

const MOST_LINES = 6;

/** The first few of the user's lines, with their shares of the time. */
export function CodeLines({ label, lines }: { label: string; lines: CodeShare[] }) {
  return (
    <table class="code-lines">
      <caption>{label}</caption>
      <tbody>
        {lines.slice(0, MOST_LINES).map(({ file, line, function: name, share }, i) => (
          <tr key={i}>
            <td class="number">{share < 0.005 ? "< 1 %" : percent(100 * share)}</td>
            <th scope="row" title={`${file}:${line}`}>
              <bdi>{name}</bdi>{" "}
              <bdi class="muted">
                {fileName(file)}:{line}
              </bdi>
            </th>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
