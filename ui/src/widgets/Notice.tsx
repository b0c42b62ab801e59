import type { ComponentChildren } from "preact";
import type { ApiError } from "../api/client";
import { param } from "../app/address";
import { Icon, type IconName } from "./Icon";
import { Prose } from "./Prose";

interface NoticeProps {
  icon?: IconName;
  title: string;
  role?: "alert" | "status";
  children?: ComponentChildren;
}

/** Stands where content would be, and says why there is none. */
export function Notice({ icon = "info", title, role = "status", children }: NoticeProps) {
  return (
    <div class="card notice" role={role}>
      <Icon name={icon} />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Loading() {
  return (
    <p class="loading" role="status">
      Loading…
    </p>
  );
}

/** The daemon's messages are lower-case lines without a full stop. */
export function sentence(message: string): string {
  return message.replace(/^(?!gpuyard|lib)[a-z]/, (first) => first.toUpperCase()).replace(/\.?$/, ".");
}

/** A view says so when it is well and Prometheus is not. */
const silent = ({ message }: ApiError) =>
  `${message.includes("Prometheus") ? "Prometheus" : "The daemon"} is not answering`;

function lookOf(error: ApiError): Omit<NoticeProps, "children"> {
  if (error.code === "pending") return { icon: "clock", title: "Waiting for this job’s readings" };
  if (error.passing) return { icon: "alert", role: "alert", title: silent(error) };
  switch (error.status) {
    case 401:
    case 403:
      return {
        icon: "lock",
        role: "alert",
        title: param("key") ? "This link’s key is wrong" : "You are not allowed to see this page",
      };
    case 404:
      return { icon: "search", role: "alert", title: "Not found" };
    case 410:
      return { icon: "clock", role: "alert", title: "This job has expired" };
    default:
      return { icon: "alert", role: "alert", title: "The daemon did not accept this request" };
  }
}

export function Failure({ error }: { error: ApiError }) {
  return (
    <Notice {...lookOf(error)}>
      <p>
        <Prose text={sentence(error.message)} />
      </p>
      {error.passing && (
        <p>{error.code === "pending" ? "This page will show them when they arrive." : "This page keeps trying."}</p>
      )}
    </Notice>
  );
}

/** Floats over figures that have stopped updating. */
export function Outage({ error }: { error: ApiError }) {
  return (
    <p class="outage" role="alert">
      <Icon name={error.code === "pending" ? "clock" : "alert"} />
      {lookOf(error).title}. The figures shown are the last that came. This page keeps trying.
    </p>
  );
}
