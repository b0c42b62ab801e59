// A tree of boxes in d3-flame-graph's terms. The library writes names as text, never as markup.
import flamegraph, { type FlameNode } from "d3-flame-graph";
import { select } from "d3-selection";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useWidth } from "../widgets/useSize";
import { shownBelow, type Box } from "./tree";

/** A finger needs more room than a mouse. */
const ROW_PIXELS = matchMedia("(pointer: coarse)").matches ? 28 : 21;
const NARROWEST_PIXELS = 2;
/** The library leaves this many rows empty, for a title. */
const SPARE_ROWS = 2;

/** The library writes its own notes into these. */
interface Datum {
  name: string;
  value: number;
  children: Datum[];
  box: Box;
}

/** Leaves out what would be too narrow to see, which is most of a large profile. */
function datumOf(box: Box, zoom: Box, leastSeconds: number): Datum {
  const shown = shownBelow(box, zoom).filter(({ seconds }) => seconds >= leastSeconds);
  const children = shown.map((child) => datumOf(child, zoom, leastSeconds));
  return { name: box.name, value: box.seconds, children, box };
}

interface FlameBoxesProps {
  tree: Box;
  /** The box that fills the width. */
  zoom: Box;
  /** The box to outline. */
  current: Box;
  onClick: (box: Box) => void;
  onHover: (box: Box) => void;
}

/** Like a chart's canvas, it holds no state, so it can be drawn again for new data. */
export function FlameBoxes({ tree, zoom, current, onClick, onHover }: FlameBoxesProps) {
  const host = useRef<HTMLDivElement>(null);
  const width = useWidth(host);
  const drawn = () => select(host.current).selectAll<SVGGElement, FlameNode<Datum>>("g");

  useLayoutEffect(() => {
    if (!host.current || width === 0) return;
    const flame = flamegraph<Datum>()
      .width(width)
      .cellHeight(ROW_PIXELS)
      .minFrameSize(1)
      .inverted(true)
      .resetHeightOnZoom(true)
      .transitionDuration(0)
      .setLabelHandler(({ data }) => data.box.fullName);
    flame(select(host.current).datum(datumOf(tree, zoom, (zoom.seconds * NARROWEST_PIXELS) / width)));
    const root = select<HTMLDivElement, FlameNode<Datum>>(host.current).datum();
    const zoomed = root.find(({ data }) => data.box === zoom);
    if (zoomed && zoomed !== root) flame.zoomTo(zoomed);
    flame.onClick(({ data }) => onClick(data.box)).onHover(({ data }) => onHover(data.box));
    drawn()
      .attr("data-role", ({ data }) => data.box.role)
      .style("--kind", ({ data }) => `var(--${data.box.colour})`);
  }, [tree, zoom, width]);

  // Apart from the above, so that pointing draws nothing again.
  useLayoutEffect(() => {
    drawn().classed("current", ({ data }) => data.box === current);
  }, [tree, zoom, width, current]);

  const style = { "--row": `${ROW_PIXELS}px`, marginBottom: `${-SPARE_ROWS * ROW_PIXELS}px` };
  return <div ref={host} style={style} aria-hidden="true" />;
}
