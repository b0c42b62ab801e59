// Answers that would take the daemon days or broken hardware to give. Each is a real answer, altered on its way.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { answer, expectTexts, hover, paint, panel, param, startBrowser, visit } from "./support/browser.mjs";
import { startDaemon, training } from "./support/daemon.mjs";

const ROWS = 1000;
const column = (value) => Array.from({ length: ROWS }, (_, i) => value(i));

describe("unusual answers", () => {
  let daemon, browser, job, machine;

  before(async () => {
    daemon = await startDaemon("1x16GiB");
    browser = await startBrowser();
    const run = await daemon.start("train.py", 1, training(50));
    await run.moreRows(2);
    job = await run.stop();
    machine = await daemon.api("node");
  });
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  /** The job with a GPU for each of `gpuColumns`, in rows of a minute. */
  function stretched(gpuColumns) {
    const gpus = gpuColumns.map((_, index) => ({ ...job.gpus[0], index, uuid: `GPU-${index}` }));
    const node = {
      node: job.nodes[0],
      time: column((i) => Date.parse(job.start) / 1000 + i * 60),
      seconds: column(() => 60),
      columns: { cpu_cores: column(() => 1) },
      gpus: gpus.map((gpu, i) => ({ ...gpu, columns: gpuColumns[i] })),
    };
    return [
      { ...job, gpus },
      { expired: false, step_seconds: 60, nodes: [node], phases: [] },
    ];
  }

  function openJob([summary, series], check, query = "") {
    const routes = [
      [/\/api\/v1\/jobs\/[^/]+$/, answer(summary)],
      [/\/series/, answer(series)],
    ];
    return visit(browser, `${daemon.url}job/${job.id}${query}`, { routes }, check);
  }

  const openOverview = (routes, check) => visit(browser, daemon.url, { routes, failingRequests: true }, check);

  it("draws merged rows with a band up to their maximum", () => {
    const load = {
      gpu_utilization_percent: column(() => 30),
      gpu_utilization_percent_min: column(() => 10),
      gpu_utilization_percent_max: column((i) => (i < ROWS / 2 ? 40 : 95)),
    };
    return openJob(stretched([load]), async (page) => {
      assert.ok((await paint(page, "gpu-load", 0, 0.4)).top < 0.45);
      assert.ok((await paint(page, "gpu-load", 0.6, 1)).top > 0.8);
      await hover(page, "cpu", 0.8);
      await expectTexts(panel(page, "gpu-load").locator(".trace small"), ["10 % to 95 %"]);
    });
  });

  it("shows missing readings as missing, and a lone one as a dot", () =>
    openJob(stretched([{ gpu_utilization_percent: column((i) => (i === ROWS / 2 ? 60 : null)) }]), async (page) => {
      assert.ok((await paint(page, "gpu-load", 0.49, 0.51)).line >= 12);
      assert.equal((await paint(page, "gpu-load", 0, 0.48)).top, 0);
      await hover(page, "cpu", 0.2);
      await expectTexts(panel(page, "gpu-load").locator(".trace b, .trace small"), ["–", "no reading"]);
      assert.match(await panel(page, "power").innerText(), /No readings/);
    }));

  it("keeps 16 GPUs readable, with the one that lags in sight", () => {
    const gpus = Array.from({ length: 16 }, (_, gpu) => ({
      gpu_utilization_percent: column(() => (gpu === 5 ? 20 : 90)),
      gpu_memory_used_bytes: column(() => (gpu + 1) * 2 ** 30),
      gpu_memory_limit_bytes: column(() => 20 * 2 ** 30),
    }));
    return openJob(stretched(gpus), async (page) => {
      const loads = panel(page, "gpu-load").locator(".trace b");
      await expectTexts(
        loads,
        gpus.map((_, gpu) => (gpu === 5 ? "20 %" : "90 %")),
      );
      await expectTexts(panel(page, "gpu-memory").locator("b, small"), ["8.5 GiB", "peak 16 GiB", "20 GiB"]);
      assert.ok((await paint(page, "gpu-memory")).yellow > 300);
      await page.getByRole("combobox", { name: "GPU" }).selectOption("5");
      await expectTexts(loads, ["20 %"]);
    });
  });

  it("keeps a finding's GPUs apart from the mean of the others", () => {
    const [summary, series] = stretched(
      Array.from({ length: 8 }, (_, gpu) => ({ gpu_power_watts: column(() => (gpu === 5 ? 80 : 250)) })),
    );
    const to = new Date(Date.parse(job.start) + 3600e3).toISOString();
    const findings = [{ ...job.findings[0], code: "gpu-imbalance", to, gpus: [5] }];
    const power = (page) =>
      expectTexts(panel(page, "power").locator(".trace :is(span, b)"), ["GPU 5", "80 W", "mean of 7 others", "250 W"]);
    return openJob([{ ...summary, findings }, series], power, "?finding=gpu-imbalance");
  });

  it("tells apart the GPUs of nodes that sample on their own clocks", () => {
    const [summary, series] = stretched([0, 1, 2].map(() => ({})));
    const nodes = ["g1", "g2"].map((node, n) => ({
      ...series.nodes[0],
      node,
      time: series.nodes[0].time.map((time) => time + 25 * n),
      gpus: series.nodes[0].gpus.map((gpu) => ({
        ...gpu,
        node,
        columns: { gpu_power_watts: column(() => 100 + 100 * n) },
      })),
    }));
    const gpus = nodes.flatMap((node) => node.gpus);
    return openJob(
      [
        { ...summary, nodes: ["g1", "g2"], gpus },
        { ...series, nodes },
      ],
      async (page) => {
        const power = panel(page, "power").locator(".trace :is(span, b)");
        await expectTexts(power, ["mean of 6", "150 W"]);
        assert.equal(await page.locator(".gap").count(), 0);
        await page.getByRole("combobox", { name: "GPU" }).selectOption("g2:1");
        await expectTexts(power, ["GPU 1", "200 W"]);
      },
    );
  });

  it("ignores a zoom and a GPU that make no sense", () =>
    openJob(
      stretched([{ gpu_utilization_percent: column(() => 30) }]),
      async (page) => {
        await expectTexts(page.locator(".readout"), ["Means of the whole job"]);
        assert.ok((await paint(page, "gpu-load")).line > 50);
      },
      "?from=-Infinity&to=Infinity&gpu=9&finding=none&theme=pink",
    ));

  it("explains an expired series, and still shows findings and events", () => {
    const findings = [{ ...job.findings[0], code: "cpu-bound", severity: "warning", advice: "Ask for more." }];
    const events = [{ time: job.start, kind: "xid", text: "GPU 0 reported Xid 31" }];
    const report = [
      { ...job, findings, events },
      { expired: true, step_seconds: null, nodes: [], phases: [] },
    ];
    return openJob(
      report,
      async (page, requests) => {
        for (const text of ["charts have expired", "Ask for more.", "Xid 31"]) await page.getByText(text).waitFor();
        assert.equal(await page.locator(".tile").count(), 6);
        assert.equal(await page.locator(".finding button").count(), 0, "there is no chart to show it on");
        const asked = requests.filter(({ pathname }) => pathname.includes("/api/")).map(({ search }) => search);
        assert.deepEqual(asked, ["?at=1772442000&cluster=hpc", "?at=1772442000&cluster=hpc"]);
      },
      "?at=1772442000&cluster=hpc",
    );
  });

  it("pages through 1,000 jobs, and loads older ones on request", () => {
    const start = Math.floor(Date.parse(job.start) / 1000);
    const numbered = (n) => {
      const [from, to] = [n * 60, n * 60 - 50].map((ago) => new Date((start - ago) * 1000).toISOString());
      return { ...job, kind: "slurm", id: String(n), name: `job-${n}`, start: from, end: to, elapsed_seconds: n };
    };
    const list = (route) => {
      const asked = new URL(route.request().url()).searchParams;
      if (asked.get("state") === "running") return answer({ jobs: [], next: null })(route);
      const older = asked.get("cursor") === "older";
      return answer(
        older ? { jobs: [numbered(1001)], next: null } : { jobs: column((i) => numbered(i + 1)), next: "older" },
      )(route);
    };
    return openOverview([[/\/api\/v1\/jobs\?/, list]], async (page) => {
      const first = page.locator(".jobs tbody a").first();
      await page.getByRole("button", { name: "Next page" }).click();
      await expectTexts(first, ["51 job-51"]);
      assert.equal(
        await first.getAttribute("href"),
        `${daemon.url}job/51?at=${start - 51 * 60}&cluster=${job.cluster}&overview=page%3D2`,
      );
      assert.equal(await page.locator(".track .bar").count(), 1000);
      await page.getByRole("button", { name: "Load older jobs" }).click();
      await page.getByRole("button", { name: "Elapsed" }).click();
      await expectTexts(first, ["1001 job-1001"]);
      assert.equal(await page.getByRole("button", { name: "Load older jobs" }).count(), 0);
    });
  });

  it("narrows the users to the chosen partition", () => {
    const owners = [
      { partition: "vision", user: "alice" },
      { partition: "speech", user: "bob" },
    ];
    return openOverview([[/\/owners/, answer({ owners })]], async (page) => {
      const users = page.getByRole("combobox", { name: "User" });
      await users.selectOption("alice");
      await page.getByRole("combobox", { name: "Partition" }).selectOption("speech");
      await expectTexts(users.locator("option"), ["All users", "bob"]);
      assert.deepEqual([param(page, "partition"), param(page, "user")], ["speech", null]);
    });
  });

  it("names every state of a GPU", () => {
    const faults = ["hung", "lost", "forbidden", "of-a-newer-daemon"];
    const states = ["free", "booked", "in-use", "excluded", "partitioned", ...faults];
    const intruder = { pid: 4242, user: "bob", name: "python", since: job.start, memory_bytes: 1 };
    const gpus = states.map((state, index) => ({
      ...machine.gpus[0],
      index,
      state,
      problem: faults.includes(state) ? `it is ${state}` : null,
      unbooked_processes: state === "in-use" ? [intruder] : [],
    }));
    return openOverview([[/\/node$/, answer({ ...machine, gpus })]], async (page) => {
      await expectTexts(
        page.locator(".gpu .badge"),
        states.map((state) => state.replaceAll("-", " ")),
      );
      await expectTexts(
        page.locator(".gpu .problem"),
        faults.map((state) => `It is ${state}.`),
      );
      assert.equal(await page.locator(".gpu .badge.bad").count(), faults.length);
      await page.getByText("1 of 8 free").waitFor();
      assert.equal(await page.locator('[data-state="hung"] .meter').count(), 0);
      assert.match(await page.locator('[data-state="in-use"]').innerText(), /4242 python\s+bob/);
    });
  });

  it("says why there are no GPUs, and still lists jobs", () => {
    const driver = { version: null, simulated: false, problem: "libnvidia-ml.so.1 was not found" };
    return openOverview([[/\/node$/, answer({ ...machine, driver, gpus: [] })]], async (page) => {
      await page.getByText(driver.problem).waitFor();
      await expectTexts(page.locator(".jobs tbody bdi"), ["train.py"]);
    });
  });

  for (const [status, code, message, title] of [
    [403, "forbidden", "use the whole link that `gpuyard report` prints", "You are not allowed to see this page"],
    [404, "not-found", "job 7 was never seen", "Not found"],
    [410, "expired", "job 7 is older than the history", "This job has expired"],
    [503, "unavailable", "cannot reach Prometheus", "Prometheus is not answering"],
  ]) {
    it(`has a notice of its own for ${code}`, () => {
      const routes = [[/\/api\//, answer({ error: { code, message } }, status)]];
      return visit(browser, `${daemon.url}job/7`, { routes, failingRequests: true }, async (page) => {
        await expectTexts(page.locator(".notice strong"), [title]);
        assert.ok((await page.getByRole("alert").innerText()).includes(message.slice(1).replaceAll("`", "")));
      });
    });
  }

  it("waits calmly for a pending job, and loads it unasked", () => {
    const routes = [[/\/api\//, answer({ error: { code: "pending", message: "job 7 has only just ended" } }, 503)]];
    return visit(browser, `${daemon.url}job/${job.id}`, { routes, failingRequests: true }, async (page) => {
      await expectTexts(page.locator(".notice[role=status] strong"), ["Waiting for this job’s readings"]);
      await page.unrouteAll();
      await page.locator(".facts").waitFor();
    });
  });

  it("says when it covers one node of several", () => {
    const [summary, series] = stretched([{}]);
    return openJob([{ ...summary, node_count: 4 }, series], (page) =>
      expectTexts(page.getByRole("note"), [`This page covers only ${job.nodes[0]}, 1 of the job’s 4 nodes.`]),
    );
  });

  it("tells apart GPUs that have the same UUID and index, by their places", () => {
    const [summary, series] = stretched([10, 80].map((load) => ({ gpu_utilization_percent: column(() => load) })));
    for (const gpus of [summary.gpus, series.nodes[0].gpus]) {
      gpus.forEach((gpu, slot) => Object.assign(gpu, { uuid: null, index: 0, mig_instance: slot }));
    }
    return openJob([summary, series], (page) =>
      expectTexts(panel(page, "gpu-load").locator(".trace b"), ["10 %", "80 %"]),
    );
  });

  it("shows a GPU as taken where its holder is private", () => {
    const terms = { since: null, until: null, idle_seconds: null, fraction_bytes: null, memory_used_bytes: null };
    const holders = ["", null].map((none) => ({ ...terms, id: none, name: none, user: none }));
    const gpus = [{ ...machine.gpus[0], state: "booked", holders }];
    return openOverview([[/\/node$/, answer({ ...machine, gpus })]], async (page) => {
      await expectTexts(page.locator(".users li"), ["Another user’s job", "Another user’s job"]);
      assert.equal(await page.locator(".users a").count(), 0);
    });
  });
});
