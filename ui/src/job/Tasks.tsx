// An array's tasks by state, and the commands that deal with them.
import { useState } from "preact/hooks";
import { hasFailed, hasStarted, unpinnedLink } from "../api/jobs";
import { failedFirst, firstTasks, taskCount, wentWrong } from "../api/tasks";
import type { Job, TaskGroup } from "../api/types";
import { useCarried } from "../app/links";
import { count, plural } from "../text/units";
import { StateBadge } from "../widgets/Badge";
import { sentence } from "../widgets/Notice";
import { Prose } from "../widgets/Prose";

const FIRST_TASKS = 40;
const MORE_TASKS = 500;

function Group({ job, group, saved }: { job: Job; group: TaskGroup; saved: boolean }) {
  const [most, setMost] = useState(FIRST_TASKS);
  useCarried();
  const hidden = group.count - most;
  return (
    <li class="task-group" data-state={group.state}>
      <h3>
        <StateBadge state={group.state} saved={saved} /> <span class="muted">{plural(group.count, "task")}</span>
      </h3>
      <div>
        <p class="task-numbers">
          {firstTasks(group, most).map((task) => {
            const id = `${job.id}_${task}`;
            return (
              <a key={task} class="task-number" href={saved ? undefined : unpinnedLink(job, id)} title={id}>
                {task}
              </a>
            );
          })}
          {hidden > 0 && (
            <button class="link" onClick={() => setMost(most + MORE_TASKS)}>
              Show {count(Math.min(hidden, MORE_TASKS))} more
            </button>
          )}
        </p>
        {group.state === "waiting" && job.waits_because && (
          <p class="muted">
            <Prose text={sentence(job.waits_because)} />
          </p>
        )}
      </div>
    </li>
  );
}

function commands(job: Job, groups: TaskGroup[]): string[] {
  const telling = hasStarted(job) && groups.find(({ state }) => state !== "waiting");
  const whose = telling && wentWrong(telling) ? "a failed task’s" : "a task’s";
  return [
    telling && `\`gpuyard logs ${job.id}_${firstTasks(telling, 1).join()}\` shows ${whose} output.`,
    groups.some(hasFailed) && `\`gpuyard rerun --failed ${job.id}\` submits the tasks that did not succeed again.`,
    job.end === null && `\`gpuyard cancel ${job.id}\` cancels the tasks that are waiting or running.`,
  ].filter((line) => typeof line === "string");
}

export function Tasks({ job, saved }: { job: Job; saved: boolean }) {
  const groups = failedFirst(job.task_states ?? []);
  return (
    <section class="part" aria-labelledby="tasks-title">
      <div class="part-head">
        <h2 id="tasks-title">Tasks</h2>
        <p class="muted">{count(taskCount(groups))} in all</p>
      </div>
      <ul class="card">
        {groups.map((group) => (
          <Group key={group.state} job={job} group={group} saved={saved} />
        ))}
      </ul>
      <ul class="card task-commands" aria-label="Commands">
        {commands(job, groups).map((line) => (
          <li key={line}>
            <Prose text={line} pasteable />
          </li>
        ))}
      </ul>
    </section>
  );
}
