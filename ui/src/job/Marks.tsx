// The labels that a job has put on its own charts.
import { useRef } from "preact/hooks";
import { epoch } from "../api/jobs";
import { useGuide } from "../chart/Guide";
import { across, MARGIN } from "../chart/layout";
import type { Mark, Span } from "../chart/model";
import { length } from "../chart/rows";
import { clamp } from "../numbers";
import { offset } from "../text/time";
import { useWidth } from "../widgets/useWidth";
import type { Run } from "./runs";

/** The least room for a label. */
const LABEL_PIXELS = 56;

/** Those of all runs, in order. One made after the last sample stands at the end. */
export function marksOf(runs: Run[]): Mark[] {
  return runs
    .flatMap(({ job, origin, label, whole }) =>
      (job.marks ?? []).map(({ time, text }) => ({
        time: clamp(epoch(time) - origin, whole.from, whole.to),
        text: runs.length > 1 ? `${label}: ${text}` : text,
      })),
    )
    .sort((one, other) => one.time - other.time);
}

/** As many as have room. Zooming in brings out the rest. */
function legibleMarks(marks: Mark[], view: Span, pixels: number): Mark[] {
  const room = (length(view) * LABEL_PIXELS) / Math.max(pixels, LABEL_PIXELS);
  const shown: Mark[] = [];
  for (const mark of marks.filter(({ time }) => time >= view.from && time <= view.to)) {
    if (mark.time - (shown.at(-1)?.time ?? -Infinity) >= room) shown.push(mark);
  }
  return shown;
}

/** The marks that fit the view, and the strip that labels them. */
export function useMarks(marks: Mark[], view: Span) {
  const host = useRef<HTMLUListElement>(null);
  const pixels = useWidth(host);
  const guide = useGuide("Marks");
  const shown = legibleMarks(marks, view, pixels);
  const hidden = marks.filter(({ time }) => time >= view.from && time <= view.to).length - shown.length;
  const strip = (
    <section class="phases marks" aria-labelledby="marks-title" hidden={marks.length === 0}>
      <div class="panel-head">
        <h3 id="marks-title">Marks</h3>
        {guide.button}
        {hidden > 0 && <span class="tag">zoom in for {hidden} more</span>}
      </div>
      <ul ref={host} class="mark-labels" style={{ margin: `0 ${MARGIN.right}px 0 ${MARGIN.left}px` }}>
        {shown.map(({ time, text }, i) => {
          const next = shown[i + 1]?.time ?? view.to;
          const atEdge = ((next - time) / length(view)) * pixels < LABEL_PIXELS - 1;
          const span = atEdge ? { from: shown[i - 1]?.time ?? view.from, to: time } : { from: time, to: next };
          return (
            <li key={i} class={atEdge ? "leftward" : undefined} style={across(view, span)}>
              <bdi title={`${text}, at ${offset(Number(time.toFixed(1)))}`}>{text}</bdi>
            </li>
          );
        })}
      </ul>
      {guide.text}
    </section>
  );
  return { shown, strip };
}
