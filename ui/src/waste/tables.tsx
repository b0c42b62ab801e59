import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { jobLink } from "../api/jobs";
import { setParams } from "../app/address";
import { wasteLink } from "../app/links";
import { duration } from "../text/time";
import { count, energy, MISSING, percent } from "../text/units";
import { Badge, Simulated } from "../widgets/Badge";
import { Choice } from "../widgets/Choice";
import { JobName } from "../widgets/JobName";
import { Prose } from "../widgets/Prose";
import { Bar } from "./Bar";
import { amount, hoursFormat, idlePercent, type NamedJob, type Question, type Waste } from "./waste";

const FIRST_ROWS = 12;
const GROUPINGS = { user: "User", partition: "Partition", account: "Account" };

interface SectionProps {
  id: string;
  title: string;
  aside?: ComponentChildren;
  /** Stands in for a table without rows. */
  none: string;
  /** Each with its cells' classes. `wide` columns give way on a narrow screen. */
  columns: [heading: string, classes?: string][];
  rows: ComponentChildren[][];
}

function Section({ id, title, aside, none, columns, rows }: SectionProps) {
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? rows : rows.slice(0, FIRST_ROWS);
  return (
    <section class="card waste-section" id={id}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {rows.length === 0 ? (
        <p class="muted">{none}</p>
      ) : (
        <div class="scroller">
          <table>
            <thead>
              <tr>
                {columns.map(([heading, classes]) => (
                  <th key={heading} scope="col" class={classes}>
                    {heading}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {shown.map((cells, row) => (
                <tr key={row}>
                  {cells.map((cell, column) => (
                    <td key={column} class={columns[column]?.[1]}>
                      {cell}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
      {shown.length < rows.length && (
        <button class="button" onClick={() => setShowsAll(true)}>
          Show all {count(rows.length)}
        </button>
      )}
    </section>
  );
}

/** Each node has its own e17, so a cluster view names the node, which such a job has in place of a cluster. */
function JobLink({ job, inView }: { job: NamedJob; inView: boolean }) {
  return (
    <>
      <a href={jobLink(job)}>
        <JobName job={job} />
      </a>
      {inView && job.kind !== "slurm" && job.cluster && <span class="muted"> on {job.cluster}</span>}
    </>
  );
}

export function Groups({ waste, question }: { waste: Waste; question: Question }) {
  const { by, groups } = waste;
  const hours = hoursFormat(waste.total);
  const full = Math.max(...groups.map((group) => group.allocated_gpu_hours));
  const named = (name: string | null) => {
    if (name === null) return <span class="muted">no {by}</span>;
    if (question[by]) return <bdi>{name}</bdi>;
    return (
      <a href={wasteLink({ ...question, [by]: name, by: undefined })}>
        <bdi>{name}</bdi>
      </a>
    );
  };
  return (
    <Section
      id="groups"
      title="GPU-hours"
      aside={
        <Choice
          label="Group by"
          options={Object.entries(GROUPINGS).map(([value, label]) => ({ value, label }))}
          value={by}
          onChange={(value) => setParams({ by: value === "user" ? undefined : value })}
        />
      }
      none="No job held a GPU in this range."
      columns={[
        [GROUPINGS[by], "name"],
        ["", "bars"],
        ["Jobs", "number wide"],
        ["Allocated", "number"],
        ["Used", "number wide"],
        ["Idle", "number"],
        ["Idle share", "number wide"],
        ["Unmeasured", "number wide"],
        ["Energy", "number wide"],
      ]}
      rows={groups.map((group) => [
        named(group.name),
        <Bar time={group} full={full} />,
        count(group.jobs),
        hours(group.allocated_gpu_hours),
        hours(group.used_gpu_hours),
        hours(group.idle_gpu_hours),
        percent(idlePercent(group)),
        hours(group.unmeasured_gpu_hours),
        energy(group.energy_joules),
      ])}
    />
  );
}

/** Only the columns that some row has a figure for. */
export function Bills({ waste }: { waste: Waste }) {
  const hours = hoursFormat(waste.total);
  const someHours = (value: number | null) => (value === null ? MISSING : hours(value));
  const columns = (
    [
      ["GPU-hours in failed jobs", "failed_gpu_hours", someHours],
      ["Core-hours", "core_hours", someHours],
      [waste.currency ? `Cost (${waste.currency})` : "Cost", "cost", amount],
      ["CO₂ (kg)", "co2_kg", amount],
    ] as const
  ).filter(([, field]) => waste.groups.some((group) => group[field]));
  if (columns.length === 0) return null;
  const all = waste.groups.length > 1 ? [{ ...waste.total, name: "all" }] : [];
  return (
    <Section
      id="bills"
      title="Failures and cost"
      none=""
      columns={[
        [GROUPINGS[waste.by], "name"],
        ["GPU models", "wide"],
        ...columns.map(([heading]): [string, string] => [heading, "number"]),
      ]}
      rows={[...all, ...waste.groups].map((group, row) => [
        row < all.length ? <strong>All</strong> : <bdi>{group.name ?? `no ${waste.by}`}</bdi>,
        group.gpu_models.map(({ name }) => name ?? "unknown").join(", "),
        ...columns.map(([, field, format]) => format(group[field])),
      ])}
    />
  );
}

export function Causes({ waste }: { waste: Waste }) {
  const hours = hoursFormat(waste.total);
  const full = Math.max(...waste.causes.map((cause) => cause.gpu_hours));
  return (
    <Section
      id="causes"
      title="Main causes"
      none="No job in this range has a finding that costs GPU time."
      columns={[
        ["Finding", "name"],
        ["", "bars wide"],
        ["Jobs", "number"],
        ["GPU-hours at stake", "number"],
      ]}
      rows={waste.causes.map((cause) => [
        <span title={cause.code}>
          <Prose text={cause.title} />
        </span>,
        <Bar time={{ idle_gpu_hours: cause.gpu_hours }} full={full} />,
        count(cause.jobs),
        hours(cause.gpu_hours),
      ])}
    />
  );
}

export function WorstJobs({ waste, inView }: { waste: Waste; inView: boolean }) {
  const hours = hoursFormat(waste.total);
  const full = Math.max(...waste.worst_jobs.map((job) => job.allocated_gpu_hours));
  return (
    <Section
      id="worst"
      title="Jobs with the most idle GPU-hours"
      none="No job left a GPU idle in this range."
      columns={[
        ["Job", "name"],
        ["User"],
        ["", "bars wide"],
        ["Allocated", "number wide"],
        ["Idle", "number"],
        ["Idle share", "number wide"],
        ["Cause", "wide"],
      ]}
      rows={waste.worst_jobs.map((job) => [
        <>
          <JobLink job={job} inView={inView} />{" "}
          {job.running && (
            <Badge tone="active" icon="play">
              running
            </Badge>
          )}
        </>,
        <bdi>{job.user}</bdi>,
        <Bar time={job} full={full} />,
        hours(job.allocated_gpu_hours),
        hours(job.idle_gpu_hours),
        percent(idlePercent(job)),
        <Prose text={waste.causes.find(({ code }) => code === job.cause)?.title ?? MISSING} />,
      ])}
    />
  );
}

/** `stale`: a cluster view cannot learn what runs now. */
export function IdleNow({ waste, stale, inView }: { waste: Waste; stale: boolean; inView: boolean }) {
  return (
    <Section
      id="idle-now"
      title="Idle now"
      none={stale ? "Not known until Prometheus answers again." : "No job has an idle GPU now."}
      columns={[["Job", "name"], ["User"], ["Idle GPUs", "number"], ["Idle for", "number"]]}
      rows={(stale ? [] : waste.idle_now).map((job) => [
        <>
          <JobLink job={job} inView={inView} /> {job.simulated && <Simulated />}
        </>,
        <bdi>{job.user}</bdi>,
        `${job.idle_gpus} of ${job.held_gpus}`,
        duration(job.idle_seconds),
      ])}
    />
  );
}
