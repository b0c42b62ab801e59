// A flame graph's zoom, its keys, and the line that describes one box.
import { useId, useState } from "preact/hooks";
import { duration } from "../text/time";
import { percent } from "../text/units";
import { FlameBoxes } from "./FlameBoxes";
import { sameBoxIn, shownBelow, type Box } from "./tree";

/** The box that an arrow key leads to, which is `from` where there is none. It stays among those that the zoom shows. */
function moved(zoom: Box, from: Box, arrow: string): Box {
  if (arrow === "ArrowUp") return from.parent ?? from;
  if (arrow === "ArrowDown") return shownBelow(from, zoom)[0] ?? from;
  const siblings = from.parent ? shownBelow(from.parent, zoom) : [];
  return siblings[siblings.indexOf(from) + (arrow === "ArrowLeft" ? -1 : 1)] ?? from;
}

export function FlameGraph({ tree }: { tree: Box }) {
  const [widened, setWidened] = useState(tree);
  const [pointed, setPointed] = useState<Box>();
  const helpId = useId();
  const zoom = sameBoxIn(tree, widened);
  const current = pointed ? sameBoxIn(tree, pointed) : zoom;

  function zoomTo(box: Box) {
    setWidened(box);
    setPointed(box);
  }
  function onKeyDown(event: KeyboardEvent) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key.startsWith("Arrow")) setPointed(moved(zoom, current, event.key));
    else if (event.key === "Enter" || event.key === " ") zoomTo(current);
    else if (event.key === "Escape" || event.key === "0") zoomTo(tree);
    else return;
    event.preventDefault();
  }

  return (
    <div class="flame">
      <p class="flame-readout" role="status">
        <b>{percent((100 * current.seconds) / tree.seconds)}</b>{" "}
        <span class="muted">{duration(current.seconds)} of thread time</span> <bdi>{current.fullName}</bdi>
      </p>
      <div
        class="flame-boxes"
        tabIndex={0}
        role="application"
        aria-label="Flame graph"
        aria-describedby={helpId}
        onKeyDown={onKeyDown}
        onMouseLeave={() => setPointed(undefined)}
      >
        <FlameBoxes tree={tree} zoom={zoom} current={current} onClick={zoomTo} onHover={setPointed} />
      </div>
      <p id={helpId} class="detail">
        Callers stand above what they call, and solid boxes are your code. Choose a box to widen it, and the top one to
        go back.{" "}
        <span class="for-mouse">
          Arrow keys move, <kbd>Enter</kbd> widens and <kbd>Esc</kbd> goes back.
        </span>
      </p>
    </div>
  );
}
