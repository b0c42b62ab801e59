import type { ComponentChildren } from "preact";
import { csvLink } from "../api/client";
import { epoch, hasFigures, hasStarted, isArray, isSeenInPart, isSimulated, unpinnedLink, shownId } from "../api/jobs";
import type { Allocation, Job, Report } from "../api/types";
import { overviewLink, useCarried } from "../app/links";
import { duration, fullTime } from "../text/time";
import { bytes, plural } from "../text/units";
import { Outcome, Simulated } from "../widgets/Badge";
import { Banner } from "../widgets/Banner";
import { Icon } from "../widgets/Icon";
import { JobName } from "../widgets/JobName";
import { SavedEarlyNote } from "./SavedEarlyNote";

const MOST_NODES_NAMED = 7;

function Fact({ name, children }: { name: string; children: ComponentChildren }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

function hardware({ gpus, slurm }: Job): string {
  if (gpus.length === 0 && slurm?.gpus) return `${slurm.gpus}, not measured`;
  if (gpus.length > 0 && !gpus.some((gpu) => gpu.name)) return String(gpus.length);
  const names = gpus.map((gpu) => gpu.name || "GPU");
  const kinds = [...new Set(names)].map((name) => `${names.filter((each) => each === name).length} × ${name}`);
  return kinds.join(", ") || "none (CPU only)";
}

function SlurmFacts({ slurm }: { slurm: Allocation }) {
  const { tasks, cores_per_task: cores, time_limit_seconds: limit, suspended_seconds: suspended } = slurm;
  return (
    <>
      {slurm.qos && <Fact name="QOS">{slurm.qos}</Fact>}
      {slurm.components.length > 0 && <Fact name="Components">{slurm.components.join(", ")}</Fact>}
      {tasks !== null && <Fact name="Tasks">{cores === null ? tasks : `${tasks} × ${plural(cores, "core")}`}</Fact>}
      {limit !== null && <Fact name="Time limit">{duration(limit)}</Fact>}
      {suspended !== null && suspended > 0 && <Fact name="Suspended">{duration(suspended)}</Fact>}
    </>
  );
}

/** The menu above the charts has them all. */
function nodeList(nodes: string[]): string {
  const more = nodes.length - MOST_NODES_NAMED;
  return more > 1 ? `${nodes.slice(0, MOST_NODES_NAMED).join(", ")} and ${more} more` : nodes.join(", ");
}

function coverage(nodes: string[], all: number): string {
  return `This page covers only ${nodes.length === 1 ? `${nodes.join()}, ` : ""}${nodes.length} of the job’s ${all} nodes.`;
}

interface HeadingProps {
  report: Report;
  saved: boolean;
  hasSeries: boolean;
  /** More buttons. */
  children?: ComponentChildren;
}

export function Heading({ report: { job, saved_at: savedAt }, saved, hasSeries, children }: HeadingProps) {
  useCarried();
  const owner = (title: string, field: "user" | "partition") => {
    const name = job[field];
    return name && <Fact name={title}>{saved ? name : <a href={overviewLink({ [field]: name })}>{name}</a>}</Fact>;
  };
  const nodes = job.nodes.filter(Boolean);
  const arrayId = job.submitted && job.array && `e${job.array.job_id}`;
  const isFile = job.kind === "file";
  const soFar = saved ? "Had run for" : "Running for";
  const { read_bytes: read, written_bytes: written } = job.io;

  return (
    <header class="heading">
      <div class="heading-line">
        <h1>{isFile ? <bdi>{job.id}</bdi> : <JobName job={job} />}</h1>
        {isFile ? <span class="tag">from a file</span> : <Outcome job={job} saved={saved} />}
        <div class="actions">
          {children}
          {!saved && hasSeries && (
            <a
              class="button"
              aria-label="Download the charts’ data as CSV"
              href={csvLink(job.id)}
              download={`gpuyard-${job.id}.csv`}
            >
              <Icon name="download" />
              CSV
            </a>
          )}
        </div>
      </div>
      <dl class="facts">
        {shownId(job) !== job.id && <Fact name="Job id">{job.id}</Fact>}
        {arrayId && <Fact name="Array">{saved ? arrayId : <a href={unpinnedLink(job, arrayId)}>{arrayId}</a>}</Fact>}
        {owner("User", "user")}
        {/* Outside Slurm, `partition` holds the owner's group, which often only repeats their name. */}
        {job.kind === "slurm"
          ? owner("Partition", "partition")
          : job.partition !== job.user && owner("Group", "partition")}
        {job.account && <Fact name="Account">{job.account}</Fact>}
        {job.slurm && <SlurmFacts slurm={job.slurm} />}
        {nodes.length > 0 && <Fact name={nodes.length > 1 ? "Nodes" : "Node"}>{nodeList(nodes)}</Fact>}
        {hasFigures(job) && (!isFile || job.gpus.length > 0) && (
          <Fact name="GPUs">
            {hardware(job)} {isSimulated(job) && <Simulated />}
          </Fact>
        )}
        {job.submitted && <Fact name="Submitted">{fullTime(epoch(job.submitted))}</Fact>}
        {hasStarted(job) && (
          <>
            <Fact name={isArray(job) ? "First start" : "Started"}>{fullTime(epoch(job.start))}</Fact>
            <Fact name={job.end === null && !isFile ? soFar : "Ran for"}>{duration(job.elapsed_seconds)}</Fact>
          </>
        )}
        {(read ?? written) !== null && (
          <Fact name="I/O">
            {bytes(read)} read, {bytes(written)} written
          </Fact>
        )}
      </dl>
      {isSeenInPart(job) && <Banner text={coverage(nodes, job.node_count ?? 0)} />}
      {savedAt && job.end === null && !isFile && <SavedEarlyNote job={job} savedAt={savedAt} />}
    </header>
  );
}
