// A cluster view goes on answering from its own history while Prometheus does not answer it.
import { getNodes } from "../api/client";
import type { NodeList } from "../api/types";
import { usePolling } from "../api/usePolling";
import { duration } from "../text/time";
import { Banner } from "./Banner";
import { sentence } from "./Notice";

export const CLUSTER_PERIOD_SECONDS = 5;

/** A node's own daemon is asked only once. */
export const useNodes = () => usePolling("", getNodes, ({ is_view }) => (is_view ? CLUSTER_PERIOD_SECONDS : null));

/** `stale` is what has stopped updating, such as "The nodes". */
export function ViewProblem({ list, stale }: { list?: NodeList; stale: string }) {
  if (!list?.problem) return null;
  const when = list.age_seconds === null ? "when it last answered" : `${duration(Math.round(list.age_seconds))} ago`;
  return (
    <Banner
      warns
      text={`${sentence(list.problem)} ${stale} are as they were ${when}. Jobs in the history are still shown.`}
    />
  );
}
