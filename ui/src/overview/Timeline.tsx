import { gpuCount, gpuLoad } from "../api/figures";
import { epoch, hasCardFigures, hasFailed, isSimulated, jobKey, jobLink, shownId, stateWord } from "../api/jobs";
import type { Job, Reservation } from "../api/types";
import type { Span } from "../chart/model";
import { length } from "../chart/rows";
import { withoutBackticks } from "../text/code";
import { duration, shortTime } from "../text/time";
import { percent, plural } from "../text/units";
import { lanesOf, type Bar } from "./lanes";
import { ReservedLanes } from "./ReservedLanes";
import { LOAD_SHADES, loadShade } from "./shades";
import { Axis, barPlace, SHORTEST_BAR_PIXELS, Track, useScale } from "./Track";

const LABELLED_BAR_PIXELS = 36;
/** With more rows than this, bars become thin and lose their labels. */
const ROOMY_ROWS = 16;

const SHADES = { ...LOAD_SHADES, "cpu-only": "CPU only" };

const shadeOf = (job: Job) => (gpuCount(job) === 0 ? "cpu-only" : loadShade(gpuLoad(job)));

/** A high mean load must not make such a job look well. */
const isInTrouble = (job: Job) =>
  hasFailed(job) || job.findings.some(({ code, severity }) => code === "hung" || severity === "critical");

function description(job: Job): string {
  const gpus = plural(gpuCount(job), isSimulated(job) ? "simulated GPU" : "GPU");
  return [
    `${shownId(job)} ${job.name}`,
    `${shortTime(epoch(job.start))}, ${duration(job.elapsed_seconds)}, ${stateWord(job.state)}`,
    gpuCount(job) > 0
      ? `${gpus}, ${hasCardFigures(job.gpus) ? "whole-GPU " : ""}load ${percent(gpuLoad(job))}`
      : "CPU only",
    ...job.findings.slice(0, 1).map(({ title }) => withoutBackticks(title)),
  ].join("\n");
}

function JobBar({ bar, span, labelled }: { bar: Bar; span: Span; labelled: boolean }) {
  const { job } = bar;
  const text = description(job);
  return (
    <a
      class={`bar ${shadeOf(job)} ${job.end === null ? "running" : ""} ${isInTrouble(job) ? "trouble" : ""}`}
      style={barPlace(bar, span, bar.row)}
      href={jobLink(job)}
      title={text}
      aria-label={text}
      // The table has the same links; a thousand more stops would bury it.
      tabIndex={-1}
    >
      {labelled && <bdi>{job.name}</bdi>}
    </a>
  );
}

function JobLanes({ jobs, span }: { jobs: Job[]; span: Span }) {
  const scale = useScale(span);
  const lanes = lanesOf(jobs, span, SHORTEST_BAR_PIXELS * scale.pixel);
  const roomy = lanes.reduce((rows, lane) => rows + lane.rows, 0) <= ROOMY_ROWS;
  return (
    <div class={`lanes ${roomy ? "" : "tight"}`} tabIndex={0} role="group" aria-label="Jobs, by user">
      <Axis scale={scale} />
      {lanes.map(({ user, rows, bars }) => (
        <Track key={user} label={user} rows={rows} scale={scale}>
          {bars.map((bar) => (
            <JobBar
              key={jobKey(bar.job)}
              bar={bar}
              span={span}
              labelled={roomy && length(bar) >= LABELLED_BAR_PIXELS * scale.pixel}
            />
          ))}
        </Track>
      ))}
    </div>
  );
}

function JobLegend({ jobs }: { jobs: Job[] }) {
  const shades = Object.entries(SHADES).filter(
    ([shade]) => shade !== "unknown" || jobs.some((job) => shadeOf(job) === shade),
  );
  return (
    <figcaption>
      {shades.map(([shade, meaning]) => (
        <span key={shade}>
          <i class={`bar ${shade}`} /> {meaning}
        </span>
      ))}
      <span>
        <i class="bar middle running" /> still running
      </span>
      {jobs.some(isInTrouble) && (
        <span>
          <i class="bar unknown trouble" /> did not succeed, hung or has a critical finding
        </span>
      )}
    </figcaption>
  );
}

interface TimelineProps {
  jobs: Job[];
  span: Span;
  reservations: Reservation[];
  now: number;
}

export function Timeline({ jobs, span, reservations, now }: TimelineProps) {
  return (
    <figure class="card timeline" aria-label="Timeline">
      {jobs.length > 0 && <JobLanes jobs={jobs} span={span} />}
      {reservations.length > 0 && <ReservedLanes reservations={reservations} now={now} />}
      {jobs.length > 0 && <JobLegend jobs={jobs} />}
    </figure>
  );
}
