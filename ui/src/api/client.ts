import { link, param, type Params } from "../app/address";
import { visible } from "../text/visible";
import { hasFigures, isArray, jobKey } from "./jobs";
import type { Job, JobAddress, JobList, Machine, NodeList, Owner, Profile, Report, Series } from "./types";

const DEADLINE_MS = 20_000;
/** The API's highest `limit`. */
const MOST_JOBS = "10000";
const NO_SERIES: Series = { expired: false, step_seconds: null, nodes: [], phases: [] };

export class ApiError extends Error {
  /** `status` is 0 when no usable answer came. */
  constructor(
    readonly status: number,
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }

  /** Whether asking again unchanged can help. */
  get passing(): boolean {
    return this.status < 400 || this.status >= 500;
  }
}

/** JSON.parse's own reviver would be called for each of a large job's million numbers. */
function makeVisible(value: unknown): unknown {
  if (typeof value === "string") return visible(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(makeVisible);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, makeVisible(each)]));
}

/** Users choose the names in these documents, so every string is made safe to show as it comes in. */
export function parse(json: string): unknown {
  return makeVisible(JSON.parse(json));
}

function refusal(response: Response, body: string): ApiError {
  try {
    const { error } = parse(body) as { error: { message: string; code: string } };
    return new ApiError(response.status, error.message, error.code);
  } catch {
    // A proxy's own error page, most likely.
    return new ApiError(response.status, `The server answered with status ${response.status}`);
  }
}

export function apiLink(path: string, query: Params = {}): string {
  return link(`api/v1/${path}`, query);
}

export async function get<T>(url: string): Promise<T> {
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(DEADLINE_MS) });
  const body = await response.text();
  if (!response.ok) throw refusal(response, body);
  return parse(body) as T;
}

function jobApiLink({ id, at, cluster }: JobAddress, tail: string, query: Params = {}): string {
  return apiLink(`jobs/${encodeURIComponent(id)}${tail}`, { at, cluster, ...query });
}

/** The job whose page this is. */
export const ownAddress = (id: string): JobAddress => ({
  id,
  at: param("at"),
  cluster: param("cluster"),
  owner: param("owner"),
});

export const csvLink = (id: string) => jobApiLink(ownAddress(id), "/series.csv");

export async function getReport(address: JobAddress): Promise<Report> {
  // In this order, a job that reads as ended comes with its last rows.
  const job = await get<Job>(jobApiLink(address, "", { owner: address.owner }));
  // An array's series would be only its first task's.
  if (!hasFigures(job)) return { job, series: NO_SERIES };
  return { job, series: await get<Series>(jobApiLink(address, "/series")) };
}

export const getProfile = (address: JobAddress) =>
  get<Profile>(jobApiLink(address, "/profile", { owner: address.owner }));

/** Only a cluster view needs to be told which. */
export const getMachine = (node?: string) => get<Machine>(apiLink("node", { node }));

export const getNodes = () => get<NodeList>(apiLink("nodes"));

export const getOwners = async () => (await get<{ owners: Owner[] }>(apiLink("owners"))).owners;

/** The first `batches` answers of the list, joined. */
export async function getJobs(filter: Params, batches: number): Promise<JobList> {
  let list = await get<JobList>(apiLink("jobs", filter));
  for (let loaded = 1; loaded < batches && list.next !== null; loaded++) {
    const older = await get<JobList>(apiLink("jobs", { ...filter, cursor: list.next }));
    list = { jobs: list.jobs.concat(older.jobs), next: older.next };
  }
  return list;
}

/** The same, with every running job of the range, however many have started since it did. */
async function getJobsAndRunning(filter: Params, batches: number): Promise<JobList> {
  const list = await getJobs(filter, batches);
  if (list.next === null || !(filter.state?.split(",").includes("running") ?? true)) return list;
  const running = await getJobs({ ...filter, state: "running", limit: MOST_JOBS, cursor: list.next }, Infinity);
  const listed = new Set(list.jobs.map(jobKey));
  return { ...list, jobs: list.jobs.concat(running.jobs.filter((job) => !listed.has(jobKey(job)))) };
}

/** The same jobs twice: `folded` has one row for each submitted array, and `single` has its tasks instead. */
export async function getFoldedAndSingle(filter: Params, batches: number) {
  const folded = await getJobsAndRunning({ ...filter, arrays: "folded" }, batches);
  const differs = folded.jobs.some((job) => isArray(job) && job.state !== "waiting");
  return { folded, single: differs ? await getJobsAndRunning(filter, batches) : folded };
}
