import type { Reading } from "../api/types";

export const MISSING = "–";

export type Format = (value: Reading) => string;

const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const count = (value: number) => grouped.format(value);

export const plural = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Three digits, but never fewer than the whole number has. */
export const plain: Format = (value) => {
  if (value === null) return MISSING;
  return Math.abs(value) >= 1000 ? count(value) : precise.format(Math.round(value * 100) / 100);
};

function scaled(base: number, units: string[]): Format {
  return (value) => {
    if (value === null) return MISSING;
    let step = 0;
    while (step < units.length - 1 && value >= base ** (step + 1) * 0.9995) step++;
    return `${plain(value / base ** step)} ${units[step] ?? ""}`;
  };
}

export const bytes = scaled(1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
/** A size that someone asked for. One that was typed in decimal units is shown in both, so that they know it again. */
export const askedBytes: Format = (value) => {
  if (!value || value % 1e6 !== 0) return bytes(value);
  return `${value < 1e9 ? `${value / 1e6} MB` : `${value / 1e9} GB`} (${bytes(value)})`;
};
export const rate = scaled(1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]);
export const watts = scaled(1000, ["W", "kW", "MW"]);
const wattHours = scaled(1000, ["Wh", "kWh", "MWh"]);

export const energy: Format = (joules) => {
  if (joules === null) return MISSING;
  return joules < 360 ? `${plain(joules)} J` : wattHours(joules / 3600);
};
export const percent: Format = (value) => (value === null ? MISSING : `${Math.round(value)} %`);
export const celsius: Format = (value) => (value === null ? MISSING : `${Math.round(value)} °C`);
export const cores: Format = (value) => (value === null ? MISSING : `${plain(value)} core${value === 1 ? "" : "s"}`);
export const gpuHours: Format = (value) => (value !== null && value > 0 && value < 0.01 ? "< 0.01" : plain(value));
