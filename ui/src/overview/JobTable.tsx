import { useMemo } from "preact/hooks";
import { jobKey } from "../api/jobs";
import type { Job } from "../api/types";
import { setParams, useCountParam, useParam } from "../app/address";
import { count } from "../text/units";
import { Icon, IconButton } from "../widgets/Icon";
import { applies, columnsFor, runningFirst, sorted, type Column } from "./columns";

const PAGE_ROWS = 50;

function Header({ column, order }: { column: Column; order?: "ascending" | "descending" }) {
  const descend = order ? order === "ascending" : column.numeric;
  const next = `${descend ? "-" : ""}${column.id}`;
  return (
    <th class={column.numeric ? "number" : undefined} aria-sort={order} data-column={column.id}>
      <button onClick={() => setParams({ sort: next, page: undefined })}>
        {column.title}
        {order && <Icon name={order === "ascending" ? "up" : "down"} />}
      </button>
    </th>
  );
}

export function JobTable({ jobs, inView }: { jobs: Job[]; inView: boolean }) {
  const columns = useMemo(() => columnsFor(jobs, inView), [jobs, inView]);
  const sort = useParam("sort") ?? "";
  const descending = sort.startsWith("-");
  const by = columns.find(({ id }) => id === sort.replace(/^-/, ""));
  const ordered = useMemo(() => (by ? sorted(jobs, by, descending) : runningFirst(jobs)), [jobs, by, descending]);

  const pages = Math.ceil(jobs.length / PAGE_ROWS);
  const page = Math.min(useCountParam("page"), pages);
  const first = (page - 1) * PAGE_ROWS;
  const rows = ordered.slice(first, first + PAGE_ROWS);
  const turnTo = (target: number) => setParams({ page: target > 1 ? String(target) : undefined });
  const order = descending ? "descending" : "ascending";

  return (
    <div class="card">
      <div class="table-bar">
        <p class="muted">GPU load and CPU cores are means over the whole job. GPU memory and RAM are peaks.</p>
        {pages > 1 && (
          <nav class="buttons" aria-label="Pages of the table">
            <span role="status">
              {count(first + 1)} to {count(first + rows.length)} of {count(jobs.length)}
            </span>
            <IconButton icon="left" label="Previous page" spent={page === 1} onClick={() => turnTo(page - 1)} />
            <IconButton icon="right" label="Next page" spent={page === pages} onClick={() => turnTo(page + 1)} />
          </nav>
        )}
      </div>
      <div class="scroller">
        <table class="jobs" aria-label="Jobs">
          <thead>
            <tr>
              {columns.map((column) => (
                <Header key={column.id} column={column} order={column === by ? order : undefined} />
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((job, place) => (
              <tr key={job.id ? jobKey(job) : place}>
                {columns.map((column) => (
                  <td key={column.id} class={column.numeric ? "number" : undefined} data-column={column.id}>
                    {applies(column, job) && (column.cell ?? column.value)(job)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </div>
  );
}
