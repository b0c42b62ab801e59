// The address bar holds every choice, so that a link or Back brings the same view again.
import { useLayoutEffect, useState } from "preact/hooks";

/** An empty or absent value leaves the parameter out. */
export type Params = Record<string, string | undefined>;

// What precedes `job/ID` or `waste` is a reverse proxy's prefix.
const JOB_PATH = /^(.*\/)job\/([^/]+)\/?$/;
const jobPath = JOB_PATH.exec(location.pathname);
const wastePath = jobPath ? null : /^(.*\/)waste\/?$/.exec(location.pathname);
const base = location.origin + ((jobPath ?? wastePath)?.[1] ?? location.pathname.replace(/\/?$/, "/"));

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The id in the path of a job's page. */
export function jobIdIn(path: string): string | undefined {
  const id = JOB_PATH.exec(path)?.[2];
  return id === undefined ? undefined : decoded(id);
}

export const jobIdInPath = jobIdIn(location.pathname);

export const isWastePage = wastePath !== null;

let current = new URLSearchParams(location.search);
const listeners = new Set<() => void>();

function adopt(search: URLSearchParams) {
  current = search;
  for (const listener of listeners) listener();
}

addEventListener("popstate", () => adopt(new URLSearchParams(location.search)));

function queryString(params: Params): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `?${new URLSearchParams(given).toString()}` : "";
}

export const param = (name: string) => current.get(name) || undefined;

/** A value that `read` takes from the address, for a component that must be drawn again when it changes. */
export function useDerived<T extends string | undefined>(read: () => T, inputs: unknown[] = []): T {
  const [value, setValue] = useState(read);
  useLayoutEffect(() => {
    const update = () => setValue(read());
    listeners.add(update);
    return () => void listeners.delete(update);
  }, inputs);
  return value;
}

export const useParam = (name: string) => useDerived(() => param(name), [name]);

/** A parameter that counts from 1. */
export function useCountParam(name: string): number {
  const value = Number(useParam(name));
  return Number.isInteger(value) && value > 1 ? value : 1;
}

/** Use "replace" for the small steps of one movement, which Back should not have to retrace. */
export function setParams(changes: Params, how: "push" | "replace" = "push") {
  const before = Object.fromEntries(current);
  const query = queryString({ ...before, ...changes });
  if (query === queryString(before)) return;
  try {
    history[how === "push" ? "pushState" : "replaceState"](null, "", location.href.replace(/[?#].*/, "") + query);
  } catch {
    // A saved page in a sandboxed viewer has no address to change; its controls must still work.
  }
  adopt(new URLSearchParams(query));
}

/** An address on this daemon, with a personal daemon's secret passed on. */
export function link(path: string, params: Params = {}): string {
  return base + path + queryString({ ...params, key: param("key") });
}
