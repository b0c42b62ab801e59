// Links between the pages. Each one carries the theme and the overview's filters, so that "All jobs" brings back the
// list that the reader left, also after a reload or in a new tab.
import { isWastePage, jobIdInPath, link, param, useDerived, type Params } from "./address";

/** The waste page has these filters too. */
const SHARED = ["user", "partition", "since", "until"];
/** These mean nothing once a filter has changed. */
const PAGING = ["page", "batches"];
const OF_OVERVIEW = [...SHARED, "state", "sort", "node", "find", "nodes", ...PAGING];

function pick(names: string[], value: (name: string) => string | null | undefined): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, value(name) ?? ""]));
}

/** The overview's parameters as the reader left them. The other pages hold them in their parameter `overview`. */
function overviewParams(): Record<string, string> {
  if (!isWastePage && jobIdInPath === undefined) return pick(OF_OVERVIEW, param);
  const carried = new URLSearchParams(param("overview"));
  const left = pick(OF_OVERVIEW, (name) => carried.get(name));
  if (!isWastePage) return left;
  const chosen = pick(SHARED, param);
  const isUnchanged = SHARED.every((name) => chosen[name] === left[name]);
  return isUnchanged ? left : { ...left, ...chosen, ...pick(PAGING, () => undefined) };
}

function carriedParams(): Params {
  const given = Object.entries(overviewParams()).filter(([, value]) => value);
  return { theme: param("theme"), overview: new URLSearchParams(given).toString() };
}

/** A component with links to other pages calls this, to be drawn again when what they carry changes. */
export const useCarried = () => useDerived(() => JSON.stringify(carriedParams()));

/** A link to any page but the overview. */
export const pageLink = (path: string, params: Params) => link(path, { ...params, ...carriedParams() });

/** The overview with the given filters, or else as the reader left it. */
export const overviewLink = (params: Params = overviewParams()) => link("", { ...params, theme: param("theme") });

/** The waste page with the given question, or else with those of the overview's filters that it has too. */
export const wasteLink = (params: Params = pick(SHARED, (name) => overviewParams()[name])) => pageLink("waste", params);
