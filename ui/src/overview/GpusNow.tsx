import { Fragment } from "preact";
import { epoch, gpuLabel, jobPageLink, stateWord } from "../api/jobs";
import type { GpuNow, Machine } from "../api/types";
import { ratio } from "../numbers";
import { duration, MINUTE, shortTime } from "../text/time";
import { askedBytes, bytes, celsius, percent, watts } from "../text/units";
import { Badge, Simulated, type Tone } from "../widgets/Badge";
import { Icon, type IconName } from "../widgets/Icon";
import { JobName } from "../widgets/JobName";
import { Meter } from "../widgets/Meter";
import { Notice, sentence } from "../widgets/Notice";
import { Prose } from "../widgets/Prose";
import { Outlook } from "./Outlook";

interface Look {
  tone: Tone;
  icon: IconName;
  meaning?: string;
}

/** For any other state too. */
const FAULTY: Look = { tone: "bad", icon: "alert" };

const STATES: Partial<Record<string, Look>> = {
  free: { tone: "good", icon: "check" },
  kept: { tone: "kept", icon: "clock" },
  booked: { tone: "active", icon: "lock" },
  "in-use": { tone: "warning", icon: "play", meaning: "A process is using this GPU without a booking." },
  excluded: { tone: "neutral", icon: "minus", meaning: "The admin has excluded this GPU from booking." },
  partitioned: { tone: "neutral", icon: "split", meaning: "This GPU is split into the MIG instances that follow." },
  unfit: { tone: "bad", icon: "alert", meaning: "This GPU cannot be booked until it is fit again." },
  lost: { tone: "bad", icon: "cross" },
  forbidden: { tone: "bad", icon: "blocked" },
};

/** Readings older than this many intervals say so. */
const STALE_INTERVALS = 5;

function Readings({ gpu }: { gpu: GpuNow }) {
  return (
    <dl class="readings">
      <dt>Load</dt>
      <dd>
        <Meter fraction={ratio(gpu.utilization_percent, 100)} colour="gpu" />
        {percent(gpu.utilization_percent)}
      </dd>
      <dt>Memory</dt>
      <dd title={`of ${bytes(gpu.memory_limit_bytes)}`}>
        <Meter fraction={ratio(gpu.memory_used_bytes, gpu.memory_limit_bytes)} colour="gpu-memory" />
        {bytes(gpu.memory_used_bytes)}
      </dd>
      <dt>Power</dt>
      <dd title={`of ${watts(gpu.power_limit_watts)}`}>
        <Meter fraction={ratio(gpu.power_watts, gpu.power_limit_watts)} colour="power" />
        {watts(gpu.power_watts)}
      </dd>
    </dl>
  );
}

/** A MIG instance has its card's warnings, which are shown once, on the card. */
function Warnings({ gpu }: { gpu: GpuNow }) {
  const warnings = gpu.mig_instance === null ? (gpu.health_problems ?? []).filter(({ unfit }) => !unfit) : [];
  return (
    <>
      {warnings.map(({ text }) => (
        <p key={text} class="health-warning">
          <Icon name="alert" />{" "}
          <span>
            <Prose text={sentence(text)} />
          </span>
        </p>
      ))}
    </>
  );
}

function Terms({ holder }: { holder: GpuNow["holders"][number] }) {
  const idle = holder.idle_seconds ?? 0;
  const terms = [
    holder.fraction_bytes !== null &&
      `${bytes(holder.memory_used_bytes)} of ${askedBytes(holder.fraction_bytes)} booked`,
    holder.until !== null && `until ${shortTime(epoch(holder.until))}`,
    idle >= MINUTE && `idle for ${duration(Math.round(idle))}`,
  ].filter(Boolean);
  return terms.length > 0 ? <li class="terms muted">{terms.join(" · ")}</li> : null;
}

function HolderName({ holder, node }: { holder: GpuNow["holders"][number]; node: string }) {
  const { id, since } = holder;
  if (!id) return <span>Another user’s job</span>;
  // Every node numbers its own environments.
  const cluster = holder.cluster ?? (id.startsWith("e") ? node : undefined);
  return (
    <a href={jobPageLink({ id, cluster, at: since === null ? undefined : String(epoch(since)) })}>
      <JobName job={{ ...holder, id }} />
    </a>
  );
}

function Users({ gpu, machine }: { gpu: GpuNow; machine: Machine }) {
  const about = (user: string | null, since: string | null) =>
    [user, since && duration(Math.round(epoch(machine.time) - epoch(since)))].filter(Boolean).join(" · ");
  return (
    <ul class="users">
      {gpu.holders.map((holder, place) => (
        <Fragment key={place}>
          <li>
            <HolderName holder={holder} node={machine.node} />
            <span class="muted">{about(holder.user, holder.since)}</span>
          </li>
          <Terms holder={holder} />
        </Fragment>
      ))}
      {gpu.unbooked_processes.map(({ pid, name, container, user, since, memory_bytes }, place) => (
        <Fragment key={place}>
          <li class="intruder">
            <span>
              <Icon name="alert" /> {pid ? <span class="job-id">pid {pid}</span> : "An unnamed process"}{" "}
              <bdi>{name}</bdi>
              {container && ` in container ${container}`}
            </span>
            <span>{about(user ?? (pid ? "unknown user" : null), since)}</span>
          </li>
          <li class="intruder terms">has no booking{memory_bytes !== null && ` · using ${bytes(memory_bytes)}`}</li>
        </Fragment>
      ))}
    </ul>
  );
}

function GpuCard({ gpu, machine }: { gpu: GpuNow; machine: Machine }) {
  const { tone, icon, meaning } = STATES[gpu.state] ?? FAULTY;
  const age = gpu.age_seconds ?? 0;
  const traits = [
    gpu.memory_limit_bytes !== null && bytes(gpu.memory_limit_bytes),
    gpu.memory_kind !== undefined && gpu.memory_kind !== "own" && `${gpu.memory_kind} memory`,
    gpu.temperature_celsius !== null && celsius(gpu.temperature_celsius),
    !gpu.problem && age > Math.max(STALE_INTERVALS * machine.interval_seconds, 3) && `read ${duration(age)} ago`,
  ];
  return (
    <li class="card gpu" data-state={gpu.state}>
      <div class="gpu-head">
        <h3 title={gpu.uuid ?? undefined}>{gpuLabel(gpu)}</h3>
        {gpu.simulated && <Simulated />}
        <Badge tone={tone} icon={icon}>
          {stateWord(gpu.state)}
        </Badge>
      </div>
      <p class="detail">{[gpu.name, ...traits].filter(Boolean).join(" · ")}</p>
      {gpu.problem && (
        <p class="problem">
          <Prose text={sentence(gpu.problem)} />
        </p>
      )}
      {(!gpu.problem || gpu.state === "unfit") && <Readings gpu={gpu} />}
      <Warnings gpu={gpu} />
      <div class="gpu-foot">
        {meaning && <p class="muted">{meaning}</p>}
        <Users gpu={gpu} machine={machine} />
        <Outlook gpu={gpu} machine={machine} />
      </div>
    </li>
  );
}

interface GpusNowProps {
  machine: Machine;
  inView?: boolean;
  /** A cluster view has heard nothing from it for a while. */
  down?: boolean;
}

export function GpusNow({ machine, inView = false, down = false }: GpusNowProps) {
  const { gpus, driver } = machine;
  const free = gpus.filter(({ state }) => state === "free").length;
  const kept = gpus.filter(({ state }) => state === "kept").length;
  const unfit = gpus.filter(({ state }) => state === "unfit").length;
  const absence = driver.problem ? "No GPU driver" : "This machine has no GPUs";
  const units = gpus.filter(({ state }) => state !== "partitioned").length;
  return (
    <section class="part" aria-labelledby="gpus-title">
      <div class="part-head">
        <h2 id="gpus-title">{inView ? `GPUs of ${machine.node}` : "GPUs now"}</h2>
        {gpus.length > 0 && (
          <p class="muted">
            {free} of {units} free{kept > 0 && `, ${kept} kept`}
            {unfit > 0 && `, ${unfit} unfit`}
          </p>
        )}
      </div>
      {gpus.length === 0 ? (
        <Notice icon={down ? "alert" : "info"} title={down ? "This node is down" : absence}>
          {driver.problem && (
            <p>
              <Prose text={sentence(driver.problem)} />
            </p>
          )}
          {!inView && (
            <p>
              <code>gpuyard run --gpus 0</code> still watches a job’s CPU and memory.
            </p>
          )}
        </Notice>
      ) : (
        <ul class="gpus">
          {gpus.map((gpu, i) => (
            <GpuCard key={i} gpu={gpu} machine={machine} />
          ))}
        </ul>
      )}
    </section>
  );
}
