// A panel in uPlot's terms.
import uPlot from "uplot";
import type { Reading } from "../api/types";
import { themeValue } from "../app/theme";
import { offset, TICK_STEPS } from "../text/time";
import { MARGIN, scaled } from "./layout";
import type { Limit, Panel, Trace } from "./model";
import { specks, toPoints } from "./points";
import { piledUp } from "./rows";

const SPECK_PIXELS = 4;
const LETTER_PIXELS = 7;
const LANE_LETTERS = 9;
const FAINT = 0.4;
const LAYER_OPACITY = 0.8;
const BINARY_STEPS = Array.from({ length: 56 }, (_, power) => 2 ** power);
const DECIMAL_STEPS = Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((n) => (n * 10 ** power) / 100)).flat();
/** Tells `uPlot.join` to keep a gap whole where another trace has points within it. */
const EXPAND_GAPS = 2 as unknown as uPlot.JoinNullMode;

export interface Drawing {
  series: uPlot.Series[];
  bands: uPlot.Band[];
  data: uPlot.AlignedData;
}

/** The theme's colours are #rrggbb. */
function translucent(colour: string, opacity: number): string {
  const alpha = Math.round(opacity * 255).toString(16);
  return colour + alpha.padStart(2, "0");
}

function fading(colour: string): uPlot.Series.Fill {
  return ({ ctx, bbox }) => {
    const gradient = ctx.createLinearGradient(0, bbox.top, 0, bbox.top + bbox.height);
    gradient.addColorStop(0, translucent(colour, 0.16));
    gradient.addColorStop(1, translucent(colour, 0.04));
    return gradient;
  };
}

function speckPoints(colour: string): uPlot.Series.Points {
  return {
    show: false,
    size: 6,
    fill: colour,
    filter: (plot, index) => {
      const seconds = plot.posToVal(SPECK_PIXELS, "x") - plot.posToVal(0, "x");
      const found = specks(plot.data[0], plot.data[index] ?? [], seconds);
      return found.length > 0 ? found : null;
    },
  };
}

function traceStyle(panel: Panel, trace: Trace, index: number): uPlot.Series {
  const colour = themeValue(trace.colour);
  const standsOut = !trace.faint && panel.traces.some(({ faint }) => faint);
  const stroke = trace.faint ? translucent(colour, FAINT) : colour;
  // Fills that overlap each other would hide their lines.
  const filled = trace.filled ?? panel.traces.length === 1;
  return {
    stroke,
    width: (panel.lanes ? 1 : 1.5) * (standsOut ? 1.5 : 1),
    dash: trace.dash?.map((pixels) => pixels * devicePixelRatio),
    fill: panel.lanes ? translucent(colour, trace.faint ? 0.08 : 0.3) : filled ? fading(colour) : undefined,
    fillTo: scaled(panel, index, 0),
    points: speckPoints(stroke),
  };
}

function limitStyles(limit: Limit): uPlot.Series[] {
  const stroke = themeValue(limit.colour);
  if (!limit.prominent) return [{ stroke, width: 1, dash: limit.dash?.map((pixels) => pixels * devicePixelRatio) }];
  // Yellow alone is too faint on white, so it runs on a darker edge.
  return [
    { stroke: themeValue("limit-edge"), width: 4.5 },
    { stroke, width: 3 },
  ];
}

export function drawing(panel: Panel): Drawing {
  const series: uPlot.Series[] = [{}];
  const bands: uPlot.Band[] = [];
  const tables: uPlot.AlignedData[] = [];
  const add = (style: uPlot.Series, points: uPlot.AlignedData) => {
    tables.push(points);
    return series.push({ points: { show: false }, ...style }) - 1;
  };

  // Limits go first: a reading that sits on its limit must show on top of it.
  for (const limit of panel.limits.filter(({ offScale }) => !offScale)) {
    for (const style of limitStyles(limit)) add(style, toPoints(limit.rows, limit.values, true));
  }
  const addLayer = (layer: Trace, index: number) => {
    const fill = translucent(themeValue(layer.colour), LAYER_OPACITY);
    const edge = add({ stroke: "transparent", width: 0, fill }, toPoints(layer.rows, layer.values, true));
    // A band cuts the fill off at the layer below.
    if (index > 0) bands.push({ series: [edge, edge - 1] });
  };
  const addLine = (trace: Trace, index: number) => {
    const points = (values: Reading[]) =>
      toPoints(
        trace.rows,
        values.map((value) => (value === null ? null : scaled(panel, index, value))),
      );
    if (trace.band && !trace.faint) {
      const edge = { stroke: "transparent", width: 0 };
      bands.push({
        series: [add(edge, points(trace.band.high)), add(edge, points(trace.band.low))],
        fill: translucent(themeValue(trace.colour), panel.traces.length > 2 ? 0.13 : 0.25),
      });
    }
    add(traceStyle(panel, trace, index), points(trace.values));
  };
  if (panel.stacked) piledUp(panel.traces).forEach(addLayer);
  else panel.traces.forEach(addLine);

  const gapModes = tables.map(() => [EXPAND_GAPS, EXPAND_GAPS]);
  return { series, bands, data: tables.length > 0 ? uPlot.join(tables, gapModes) : [[]] };
}

/** A label that the canvas's edge would cut is better left out. */
function fits(plot: uPlot, tick: number): boolean {
  const { min = 0, max = 1 } = plot.scales.x ?? {};
  const room = ((max - tick) / (max - min)) * (plot.width - MARGIN.left - MARGIN.right) + MARGIN.right;
  return (offset(tick).length * LETTER_PIXELS) / 2 <= room;
}

/** Lanes' labels differ at their ends. */
const laneLabel = ({ label }: Trace) => (label.length > LANE_LETTERS ? `…${label.slice(1 - LANE_LETTERS)}` : label);

export function axes(panel: Panel): uPlot.Axis[] {
  const grid = { stroke: themeValue("grid"), width: 1 };
  const common = { stroke: themeValue("muted"), font: `11px ${themeValue("font")}`, ticks: { show: false }, grid };
  const time: uPlot.Axis = {
    ...common,
    size: MARGIN.bottom,
    space: 84,
    incrs: TICK_STEPS,
    values: (plot, ticks) => ticks.map((tick) => (fits(plot, tick) ? offset(tick) : null)),
  };
  const side = { ...common, size: MARGIN.left, gap: 8 };
  if (panel.lanes) {
    const splits = panel.traces.map((_, index) => scaled(panel, index, panel.unit.reach / 2));
    return [time, { ...side, grid: { show: false }, space: 1, splits, values: panel.traces.map(laneLabel) }];
  }
  const tick = panel.unit.tick ?? panel.unit.format;
  const incrs = panel.unit.binary ? BINARY_STEPS : DECIMAL_STEPS;
  return [time, { ...side, space: 21, incrs, values: (_, ticks) => ticks.map((value) => (value ? tick(value) : "0")) }];
}
