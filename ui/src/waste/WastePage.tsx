import { epoch } from "../api/jobs";
import { usePolling } from "../api/usePolling";
import { useParam } from "../app/address";
import { useCarried } from "../app/links";
import { useTitle } from "../app/useTitle";
import { fullTime } from "../text/time";
import { energy, percent, plural } from "../text/units";
import { Simulated } from "../widgets/Badge";
import { Banner } from "../widgets/Banner";
import { Failure, Loading, Outage } from "../widgets/Notice";
import { useNodes, ViewProblem } from "../widgets/ViewProblem";
import { Bar, PARTS } from "./Bar";
import { Controls } from "./Controls";
import { Bills, Causes, Groups, IdleNow, WorstJobs } from "./tables";
import { getWaste, hoursFormat, idlePercent, type Question, type Waste } from "./waste";

const PERIOD_SECONDS = 10;

function Total({ total }: Pick<Waste, "total">) {
  const hours = hoursFormat(total);
  const remarks = {
    used: "time × GPU load",
    idle: `${percent(idlePercent(total))} of the measured time`,
    unmeasured: "GPU load was not measured",
  };
  return (
    <section class="card waste-total" aria-label="Total">
      <dl>
        <div>
          <dt>GPU-hours allocated</dt>
          <dd>{hours(total.allocated_gpu_hours)}</dd>
          <dd class="detail">to {plural(total.jobs, "job")}</dd>
        </div>
        {PARTS.map(({ part, label, field }) => (
          <div key={part}>
            <dt>
              <span class={`waste-key ${part}`} />
              {label}
            </dt>
            <dd>{hours(total[field])}</dd>
            <dd class="detail">{remarks[part]}</dd>
          </div>
        ))}
        <div>
          <dt>Energy</dt>
          <dd>{energy(total.energy_joules)}</dd>
          <dd class="detail">of the allocated GPUs</dd>
        </div>
      </dl>
      <Bar time={total} full={total.allocated_gpu_hours} />
    </section>
  );
}

export function WastePage() {
  const question: Question = {
    by: useParam("by"),
    user: useParam("user"),
    partition: useParam("partition"),
    account: useParam("account"),
    since: useParam("since"),
    until: useParam("until"),
  };
  const { data: waste, error } = usePolling(
    JSON.stringify(question),
    () => getWaste(question),
    () => PERIOD_SECONDS,
  );
  const { data: nodes } = useNodes();
  const inView = nodes?.is_view ?? false;
  useCarried();
  useTitle("Waste");
  if (error?.status === 403) return <Failure error={error} />;
  return (
    <>
      <header class="heading-line">
        <h1>Waste</h1>
        {waste && (
          <p class="muted">
            {fullTime(epoch(waste.since))} to {fullTime(epoch(waste.until))} {waste.total.simulated && <Simulated />}
          </p>
        )}
      </header>
      <ViewProblem list={nodes} stale="These figures" />
      <Controls question={question} waste={waste} />
      {!waste && (error ? <Failure error={error} /> : <Loading />)}
      {waste && (
        <>
          {waste.accounting_problem && (
            <Banner text={`These sums may differ from Slurm’s: ${waste.accounting_problem}`} />
          )}
          {waste.total.jobs > 0 && <Total total={waste.total} />}
          <Groups waste={waste} question={question} />
          <Bills waste={waste} />
          <div class="waste-pair">
            <Causes waste={waste} />
            <IdleNow waste={waste} stale={Boolean(nodes?.problem)} inView={inView} />
          </div>
          <WorstJobs waste={waste} inView={inView} />
          {error && <Outage error={error} />}
        </>
      )}
    </>
  );
}
