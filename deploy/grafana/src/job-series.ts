// The series of the jobs that the dashboard's variables have chosen.
import { last, PART } from "./promql.js";

export const PART_GPU = `${PART}, uuid`;

export const LISTED = 'cluster=~"$cluster", partition=~"$partition", user=~"$user"';
export const EVERY_RUN = 'cluster=~"$cluster", job_id="$job"';
export const CHOSEN_PART = `${EVERY_RUN}, start="$start"`;
export const CHOSEN = `${EVERY_RUN}, start=~"$parts"`;
export const CHOSEN_GPUS = `${CHOSEN}, uuid=~"$gpu"`;

export const job = (name: string, filter = CHOSEN) => `gpuyard_job_${name}{${filter}}`;
export const gpu = (name: string, filter = CHOSEN_GPUS) => `gpuyard_job_gpu_${name}{${filter}}`;
export const total = (name: string, filter = CHOSEN) => `max by (${PART}) (${last(job(name, filter))})`;
export const gpuTotal = (name: string, filter = CHOSEN) => `max by (${PART_GPU}) (${last(gpu(name, filter))})`;

export const NO_GPU = "No GPU, or no reading";
