// The answer of /api/v1/waste. docs/reference/measuring.md explains the fields.
import { apiLink, get } from "../api/client";
import type { Job } from "../api/types";
import { MISSING } from "../text/units";

export interface GpuTime {
  allocated_gpu_hours: number;
  used_gpu_hours: number;
  idle_gpu_hours: number;
  unmeasured_gpu_hours: number;
  energy_joules: number | null;
  simulated: boolean;
  failed_gpu_hours: number;
  core_hours: number | null;
  gpu_models: { name: string | null; gpu_hours: number }[];
  cost: number | null;
  co2_kg: number | null;
}

export type NamedJob = Pick<Job, "id" | "cluster" | "kind" | "name" | "user" | "start"> & Partial<Pick<Job, "array">>;

export interface Waste {
  since: string;
  until: string;
  by: "user" | "partition" | "account";
  total: GpuTime & { jobs: number };
  groups: (GpuTime & { name: string | null; jobs: number })[];
  causes: { code: string; title: string; jobs: number; gpu_hours: number }[];
  worst_jobs: (NamedJob & GpuTime & { running: boolean; cause: string | null })[];
  idle_now: (NamedJob & { idle_gpus: number; held_gpus: number; idle_seconds: number; simulated: boolean })[];
  accounting_problem: string | null;
  currency: string | null;
}

export type Question = Record<"by" | "user" | "partition" | "account" | "since" | "until", string | undefined>;

export const getWaste = (question: Question) => get<Waste>(apiLink("waste", question));

export const wasteCsvLink = (question: Question) => apiLink("waste.csv", question);

/** Of the time that was measured. */
export function idlePercent({ used_gpu_hours: used, idle_gpu_hours: idle }: GpuTime): number | null {
  return used + idle > 0 ? (100 * idle) / (used + idle) : null;
}

const TWO_DECIMALS = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** A cost or a weight. */
export const amount = (value: number | null) => (value === null ? MISSING : TWO_DECIMALS.format(value));

/** With the decimals that suit the total, as the command prints them, so that a column's points line up. */
export function hoursFormat({ allocated_gpu_hours: total }: GpuTime): (hours: number) => string {
  const decimals = total < 0.1 ? 4 : total < 100 ? 2 : total < 100_000 ? 1 : 0;
  const format = new Intl.NumberFormat("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  return (hours) => format.format(hours);
}
