// The labels that a job has put on its own charts.
import { useRef, useState } from "preact/hooks";
import { epoch } from "../api/jobs";
import { useGuide } from "../chart/Guide";
import { across, MARGIN } from "../chart/layout";
import type { Mark, Span } from "../chart/model";
import { length } from "../chart/rows";
import { clamp } from "../numbers";
import { offset } from "../text/time";
import { useWidth } from "../widgets/useSize";
import type { Run } from "./runs";

/** The room that a label needs. A longer one than 14 letters may be cut. */
const labelPixels = ({ text }: Mark) => 10 + 7.5 * Math.min(text.length, 14);

/** No zoom can part the marks of one second, so they share a label. */
function joinSimultaneous(marks: Mark[]): Mark[] {
  const byTime = new Map<number, string[]>();
  for (const { time, text } of marks) byTime.set(time, [...(byTime.get(time) ?? []), text]);
  return [...byTime].map(([time, texts]) => ({ time, text: texts.join(" · ") }));
}

/** Those of all runs, in order. One made after the last sample stands at the end. */
export function marksOf(runs: Run[]): Mark[] {
  const marks = runs
    .flatMap(({ job, origin, label, whole }) =>
      (job.marks ?? []).map(({ time, text }) => ({
        time: clamp(epoch(time) - origin, whole.from, whole.to),
        text: runs.length > 1 ? `${label}: ${text}` : text,
      })),
    )
    .sort((one, other) => one.time - other.time);
  return joinSimultaneous(marks);
}

const pixelsBetween = (from: number, to: number, view: Span, pixels: number) => ((to - from) / length(view)) * pixels;

/** Its label has no room on the right, and takes half the stretch on its left. */
const isAtEdge = (mark: Mark, view: Span, pixels: number) =>
  pixelsBetween(mark.time, view.to, view, pixels) < labelPixels(mark);

/** As many as have room. Zooming in brings out the rest. */
function legibleMarks(marks: Mark[], view: Span, pixels: number): Mark[] {
  const shown: Mark[] = [];
  for (const mark of marks.filter(({ time }) => time >= view.from && time <= view.to)) {
    const before = shown.at(-1);
    if (before) {
      const room = isAtEdge(mark, view, pixels)
        ? 2 * Math.max(labelPixels(before), labelPixels(mark))
        : labelPixels(before);
      if (pixelsBetween(before.time, mark.time, view, pixels) < room) continue;
    }
    shown.push(mark);
  }
  return shown;
}

const timeOf = ({ time }: Mark) => offset(Number(time.toFixed(1)));

/** The marks that fit the view, and the strip that labels them. A label may be cut, so choosing it shows all its text. */
export function useMarks(marks: Mark[], view: Span) {
  const host = useRef<HTMLUListElement>(null);
  const pixels = useWidth(host);
  const guide = useGuide("Marks");
  const shown = legibleMarks(marks, view, pixels);
  const [openTime, setOpenTime] = useState<number>();
  const open = shown.find(({ time }) => time === openTime);
  const hidden = marks.filter(({ time }) => time >= view.from && time <= view.to).length - shown.length;
  const strip = (
    <section class="phases marks" aria-labelledby="marks-title" hidden={marks.length === 0}>
      <div class="panel-head">
        <h3 id="marks-title">Marks</h3>
        {guide.button}
        {hidden > 0 && <span class="tag">zoom in for {hidden} more</span>}
      </div>
      <ul ref={host} class="mark-labels" style={{ margin: `0 ${MARGIN.right}px 0 ${MARGIN.left}px` }}>
        {shown.map((mark, i) => {
          const { time, text } = mark;
          const next = shown[i + 1]?.time ?? view.to;
          const atEdge = isAtEdge(mark, view, pixels);
          const span = atEdge ? { from: shown[i - 1]?.time ?? view.from, to: time } : { from: time, to: next };
          return (
            <li key={i} class={atEdge ? "leftward" : undefined} style={across(view, span)}>
              <button
                title={`${text}, at ${timeOf(mark)}`}
                aria-expanded={mark === open}
                onClick={() => setOpenTime(mark === open ? undefined : time)}
              >
                <bdi>{text}</bdi>
              </button>
            </li>
          );
        })}
      </ul>
      {open && (
        <p class="mark-text" role="status">
          <span class="muted">At {timeOf(open)}:</span> <bdi>{open.text}</bdi>
        </p>
      )}
      {guide.text}
    </section>
  );
  return { shown, strip };
}
