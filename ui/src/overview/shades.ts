import type { Reading } from "../api/types";

/** They differ in lightness or pattern, not in hue. */
export const LOAD_SHADES = {
  low: "GPU load under 30 %",
  middle: "30 to 70 %",
  high: "over 70 %",
  unknown: "no reading",
};

export function loadShade(load: Reading): keyof typeof LOAD_SHADES {
  if (load === null) return "unknown";
  return load < 30 ? "low" : load <= 70 ? "middle" : "high";
}
