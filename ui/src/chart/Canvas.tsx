import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { useTheme } from "../app/theme";
import { useWidth } from "../widgets/useSize";
import { axes, drawing } from "./drawing";
import { areaHeight, MARGIN } from "./layout";
import type { Panel, Span } from "./model";

/**
 * A panel's lines and axes. It holds no state: cursor, zoom and focus live above it, so it can be drawn afresh for new
 * data without disturbing anyone.
 */
export function Canvas({ panel, view, top }: { panel: Panel; view: Span; top: number }) {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const width = useWidth(host);
  const theme = useTheme();
  const height = areaHeight(panel) + MARGIN.top + MARGIN.bottom;

  useEffect(() => {
    if (!host.current || width === 0) return undefined;
    const { series, bands, data } = drawing(panel);
    const options: uPlot.Options = {
      width,
      height,
      padding: [MARGIN.top, MARGIN.right, 0, 0],
      cursor: { show: false },
      legend: { show: false },
      scales: { x: { time: false, auto: false }, y: { auto: false } },
      axes: axes(panel),
      series,
      bands,
    };
    const made = new uPlot(options, data, host.current);
    plot.current = made;
    return () => made.destroy();
  }, [panel, width, height, theme]);

  // Apart from the above, so that zooming builds nothing again.
  useEffect(() => {
    plot.current?.setScale("x", { min: view.from, max: view.to });
    plot.current?.setScale("y", { min: 0, max: top });
  }, [panel, width, height, theme, view.from, view.to, top]);

  return <div class="canvas" ref={host} style={{ height: `${height}px` }} aria-hidden="true" />;
}
