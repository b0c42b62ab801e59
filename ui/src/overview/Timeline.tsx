import { useRef } from "preact/hooks";
import { gpuLoad } from "../api/figures";
import { epoch, hasCardFigures, hasFailed, isSimulated, jobKey, jobLink, shownId, stateWord } from "../api/jobs";
import type { Job } from "../api/types";
import type { Span } from "../chart/model";
import { fractionOf, length } from "../chart/rows";
import { cssPercent } from "../numbers";
import { duration, shortTime } from "../text/time";
import { percent, plural } from "../text/units";
import { useWidth } from "../widgets/useWidth";
import { lanesOf, ticksOf, type Bar } from "./lanes";
import { LOAD_SHADES, loadShade } from "./shades";

const SHORTEST_BAR_PIXELS = 5;
const LABELLED_BAR_PIXELS = 36;
const TICK_PIXELS = 80;
/** With more rows than this, bars become thin and lose their labels. */
const ROOMY_ROWS = 16;

const SHADES = { ...LOAD_SHADES, "cpu-only": "CPU only" };

const shadeOf = (job: Job) => (job.gpus.length === 0 ? "cpu-only" : loadShade(gpuLoad(job)));

/** A high mean load must not make such a job look well. */
const isInTrouble = (job: Job) =>
  hasFailed(job) || job.findings.some(({ code, severity }) => code === "hung" || severity === "critical");

function description(job: Job): string {
  const gpus = plural(job.gpus.length, isSimulated(job) ? "simulated GPU" : "GPU");
  return [
    `${shownId(job)} ${job.name}`,
    `${shortTime(epoch(job.start))}, ${duration(job.elapsed_seconds)}, ${stateWord(job.state)}`,
    job.gpus.length > 0
      ? `${gpus}, ${hasCardFigures(job.gpus) ? "the card’s " : ""}load ${percent(gpuLoad(job))}`
      : "CPU only",
    ...job.findings.slice(0, 1).map(({ title }) => title),
  ].join("\n");
}

function JobBar({ bar, span, labelled }: { bar: Bar; span: Span; labelled: boolean }) {
  const { job } = bar;
  const text = description(job);
  return (
    <a
      class={`bar ${shadeOf(job)} ${job.end === null ? "running" : ""} ${isInTrouble(job) ? "trouble" : ""}`}
      style={{
        left: cssPercent(fractionOf(span, bar.from)),
        width: cssPercent(length(bar) / length(span)),
        "--row": bar.row,
      }}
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

export function Timeline({ jobs, span }: { jobs: Job[]; span: Span }) {
  const axis = useRef<HTMLDivElement>(null);
  const width = useWidth(axis) || 1000;
  const pixel = length(span) / width;
  const lanes = lanesOf(jobs, span, SHORTEST_BAR_PIXELS * pixel);
  const roomy = lanes.reduce((rows, lane) => rows + lane.rows, 0) <= ROOMY_ROWS;
  const ticks = ticksOf(span, Math.max(width / TICK_PIXELS, 2));
  const place = (time: number) => ({ left: cssPercent(fractionOf(span, time)) });
  const shades = Object.entries(SHADES).filter(
    ([shade]) => shade !== "unknown" || jobs.some((job) => shadeOf(job) === shade),
  );

  return (
    <figure class={`card timeline ${roomy ? "" : "tight"}`} aria-label="Timeline of the jobs, by user">
      <div class="lanes" tabIndex={0} role="group" aria-label="Lanes">
        <div class="lane axis" aria-hidden="true">
          <span />
          <div class="track" ref={axis}>
            {ticks.map(({ time, label }) => (
              <span key={time} style={place(time)}>
                {label}
              </span>
            ))}
          </div>
        </div>
        {lanes.map(({ user, rows, bars }) => (
          <div key={user} class="lane">
            <span title={user}>{user}</span>
            <div class="track" style={{ "--rows": rows }}>
              {ticks.map(({ time }) => (
                <i key={time} style={place(time)} />
              ))}
              {bars.map((bar) => (
                <JobBar
                  key={jobKey(bar.job)}
                  bar={bar}
                  span={span}
                  labelled={roomy && length(bar) >= LABELLED_BAR_PIXELS * pixel}
                />
              ))}
            </div>
          </div>
        ))}
      </div>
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
            <i class="bar unknown trouble" /> did not succeed, hangs or has a critical finding
          </span>
        )}
      </figcaption>
    </figure>
  );
}
