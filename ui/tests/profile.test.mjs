// Where a job's time went, and who may see it. Each answer is a real one, altered on its way.
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import {
  answer,
  expectTexts,
  hover,
  overflowsSideways,
  paint,
  panel,
  param,
  PHONE,
  startBrowser,
  visit,
} from "./support/browser.mjs";
import { eventually, startDaemon, training } from "./support/daemon.mjs";
import { fed, MARKUP, profiled, routesOf, starved, tokenOf } from "./support/profiled.mjs";

const OWNERS = `slow?owner=${tokenOf("slow")}`;

let daemon, browser, model;

before(async () => {
  [daemon, browser] = await Promise.all([startDaemon("1x16GiB"), startBrowser()]);
  const run = await daemon.start("train.py", 1, training(50));
  await run.moreRows(2);
  model = await run.stop();
});
after(() => Promise.all([browser?.close(), daemon?.stop()]));

const slowJob = () => profiled(model, "slow", starved);

function open(path, check, { slow = slowJob(), routes = [], ...options } = {}) {
  const all = [...routesOf(slow), ...routesOf(profiled(model, "fast", fed, 1)), ...routes];
  return visit(browser, `${daemon.url}job/${path}`, { ...options, routes: all }, check);
}

const legend = (page, id) => panel(page, id).locator(".trace :is(span, b)");
const kinds = (page) => page.locator('.flame [data-role="kind"] title');
const box = (page, name) => page.locator(`.flame g[name="${name}"]`);
const readout = (page) => page.locator(".flame-readout");
const topLines = (page) => page.locator(".calls .code-lines :is(td, th)");
const withToken = (requests, id) =>
  new Set(
    requests
      .filter((url) => url.pathname.startsWith("/api") && url.search.includes(tokenOf(id)))
      .map((url) => url.pathname),
  );

describe("where the time went", () => {
  it("shows anyone the kinds under the shared cursor, and no function", () =>
    open("slow?owner=wrong", async (page, requests) => {
      const shares = panel(page, "time-spent").locator(".trace b");
      await expectTexts(panel(page, "time-spent").locator(".trace span"), [
        "model",
        "waiting for workers",
        "transfer or sync",
        "import",
        "other",
      ]);
      await expectTexts(shares, ["20 %", "50 %", "10 %", "17 %", "3 %"]);
      await hover(page, "cpu", 0.3);
      await expectTexts(shares, ["24 %", "60 %", "12 %", "0 %", "4 %"]);
      await hover(page, "cpu", 0.8);
      await expectTexts(shares, Array(5).fill("–"));
      assert.ok((await paint(page, "time-spent", 0.2, 0.5)).top > 0.85);
      assert.equal((await paint(page, "time-spent", 0.62, 1)).top, 0);
      await expectTexts(panel(page, "time-spent").locator(".gap"), ["not sampled"]);
      assert.match(await panel(page, "time-spent").innerText(), /6m 00s of the job’s 10m 00s[^]*gpuyard report slow/);
      assert.equal(await page.locator(".flame, .code-lines, .names-note").count(), 0);
      assert.ok(!requests.some(({ pathname }) => pathname.endsWith("/profile")));
    }));

  it("draws the calls of the whole job, a finding, a zoom, the workers and one rank", () =>
    open(OWNERS, async (page) => {
      await expectTexts(kinds(page), ["waiting for workers", "model", "import", "transfer or sync", "other"]);
      await expectTexts(page.locator(".where :is(td, th)"), ["71 %", "augment data.py:41"]);
      await page.getByRole("button", { name: "Show in the flame graph" }).click();
      await expectTexts(topLines(page), ["100 %", "augment data.py:41"]);
      await page.getByRole("button", { name: "Main threads", exact: true }).click();
      await expectTexts(topLines(page), [
        ...["60 %", "train train.py:88"],
        ...["24 %", "train train.py:90"],
        ...["12 %", `${MARKUP} train.py:95`],
      ]);
      assert.equal(await box(page, "item").getAttribute("data-role"), "library");
      assert.equal(await box(page, "_next_data (torch)").count(), 0);
      await page.getByLabel("Calls within libraries").check();
      await box(page, "_next_data (torch)").waitFor();

      await page.getByLabel("Rank").selectOption({ label: "Rank 1, GPU 1" });
      await expectTexts(kinds(page), ["transfer or sync"]);
      await page.locator('.flame [data-role="own"] div', { hasText: `${MARKUP} (train.py:95)` }).waitFor();
      assert.equal(param(page, "owner"), tokenOf("slow"));

      // Half of one slice of imports, and a whole one of training.
      await page.goto(`${daemon.url}job/${OWNERS}&from=57&to=66`);
      await box(page, "import").hover();
      await expectTexts(readout(page), ["33 % 6 s of thread time import"]);
      await page.goto(`${daemon.url}job/${OWNERS}&from=400&to=500`);
      await expectTexts(page.locator(".no-calls"), ["No stack of these main threads was sampled in this time range."]);
    }));

  it("is read and widened with the keyboard", () =>
    open(OWNERS, async (page) => {
      await box(page, "model").waitFor();
      const graph = page.getByRole("application", { name: "Flame graph" });
      for (const key of ["ArrowDown", "ArrowRight", "ArrowDown", "ArrowDown", "Enter"]) await graph.press(key);
      await expectTexts(readout(page), ["20 % 2m 24s of thread time train (/home/ada/train.py:90)"]);
      await expectTexts(kinds(page), ["model"]);
      await graph.press("Escape");
      await box(page, "import").waitFor();
    }));

  it("fits a phone, where a tap widens a box", () =>
    open(
      `${OWNERS}&theme=dark`,
      async (page) => {
        await box(page, "model").locator("rect").tap();
        await expectTexts(kinds(page), ["model"]);
        await box(page, "main threads").locator("rect").tap();
        await box(page, "import").waitFor();
        assert.equal(await overflowsSideways(page), false);
      },
      PHONE,
    ));

  it("says why stacks or calls are missing", async () => {
    const slow = profiled(model, "slow", () => null);
    slow.job.stacks.problem = "this version of Python is not known";
    const says = (pattern) => (page) => panel(page, "time-spent").getByText(pattern).waitFor();
    await open("slow", says("This version of Python is not known."), { slow });
    const routes = [[/\/profile/, answer({ error: { code: "expired", message: "they have expired" } }, 410)]];
    await open(OWNERS, says("Cannot load the calls: they have expired."), { routes, failingRequests: true });
  });

  it("asks for a running job's profile less often than for its series, and keeps the widened box", () => {
    const slow = slowJob();
    Object.assign(slow.job, { end: null, state: "running" });
    const check = async (page, requests) => {
      const asked = (tail) => requests.filter(({ pathname }) => pathname.endsWith(tail)).length;
      await page.clock.install();
      await page.reload();
      await box(page, "model").click();
      requests.length = 0;
      await eventually("a second profile", async () => {
        await page.clock.fastForward(6000);
        await page.waitForTimeout(100);
        return asked("/profile") > 0;
      });
      assert.ok(asked("/series") > asked("/profile"));
      await expectTexts(kinds(page), ["model"]);
    };
    return open(OWNERS, check, { slow });
  });

  it("works in a saved file, which says what it holds", async () => {
    const data = JSON.stringify(slowJob()).replaceAll("<", "\\u003c");
    const live = await (await fetch(daemon.url)).text();
    const file = join(daemon.folder, "saved.html");
    const saved = `</noscript><script id="saved" type="application/json">${data}</script>`;
    await writeFile(file, live.replace("</noscript>", saved));
    await visit(browser, pathToFileURL(file).href, {}, async (page, requests) => {
      await page.getByRole("button", { name: "Workers", exact: true }).click();
      await box(page, "resize (PIL)").waitFor();
      assert.match(await page.locator(".names-note").innerText(), /Whoever has this file/);
      assert.equal(await page.locator("a").count(), 0);
      assert.equal(requests.length, 1);
    });
  });
});

describe("a job in any language", () => {
  it("has charts of its threads' states, its writes and its ranks, each with a guide", () => {
    const slow = slowJob();
    const [node] = slow.series.nodes;
    const level = (value) => node.time.map(() => value);
    Object.assign(node.columns, {
      workers_running: level(3),
      workers_blocked_on_io: level(1),
      io_written_while_idle_bytes_per_second: level(2e8),
    });
    node.gpus.forEach((gpu, rank) => (gpu.columns.gpu_rank_host_work_percent = level(rank === 0 ? 70 : 5)));
    const check = async (page) => {
      await expectTexts(legend(page, "main-threads"), [
        ...["running", "0.5", "waiting for a core", "0.25"],
        ...["blocked on I/O", "0", "asleep", "1.25"],
      ]);
      await expectTexts(panel(page, "workers").locator(".trace b"), ["3", "0", "1", "0"]);
      await expectTexts(legend(page, "idle-writes"), ["written", "200 MB/s"]);
      await expectTexts(legend(page, "ranks"), ["GPU 0", "70 %", "GPU 1", "5 %"]);
      for (const id of ["main-threads", "workers", "idle-writes", "ranks", "time-spent"]) {
        await panel(page, id).locator(".guide-button").click();
        await expectTexts(panel(page, id).locator(".guide dt"), ["What it is", "Why it matters", "What to look for"]);
      }
    };
    return open("slow", check, { slow });
  });
});

describe("a comparison of where the time went", () => {
  const cells = (page, table, row) =>
    page.getByRole("group", { name: table }).getByRole("row", { name: row }).locator("td");

  it("counts kinds against the whole job, so a job that was little sampled does not seem to import more", () =>
    open("fast?vs=slow", async (page) => {
      const kind = (name) => cells(page, "Where the time went", name);
      await expectTexts(kind("waiting for workers"), ["30 % 3m 00s", "0 %", "−30 points"]);
      await expectTexts(kind("import"), ["10 % 1m 00s", "10 % 1m 00s", "same"]);
      await expectTexts(kind("not sampled"), ["40 % 4m 00s", "90 % 9m 00s", "+50 points"]);
      assert.equal(await page.getByRole("group", { name: "Your functions" }).count(), 0);
    }));

  it("gives no change against a job that was never sampled", () => {
    const slow = profiled(model, "slow", () => null);
    slow.job.stacks = null;
    const check = (page) => expectTexts(cells(page, "Where the time went", "import"), ["–", "10 % 1m 00s", "–"]);
    return open("fast?vs=slow", check, { slow });
  });

  it("names functions once both links are given, and sends each token to its own job only", () =>
    open(`fast?owner=${tokenOf("fast")}`, async (page, requests) => {
      await page.getByRole("button", { name: "Compare" }).click();
      await page.getByLabel("Job id or link").fill(`http://elsewhere.invalid/prefix/job/${OWNERS}`);
      await page.keyboard.press("Enter");
      await expectTexts(cells(page, "Your functions", "augment"), ["50 % 5m 00s", "0 %", "−50 points"]);
      await expectTexts(cells(page, "Your functions", /^train /), ["42 % 4m 12s", "0 %", "−42 points"]);
      assert.match(await page.locator(".names-note").innerText(), /functions of fast and slow/);
      for (const id of ["fast", "slow"]) {
        assert.deepEqual(withToken(requests, id), new Set([`/api/v1/jobs/${id}`, `/api/v1/jobs/${id}/profile`]));
      }
      assert.equal(await page.locator('a[href*="token"]').count(), 0);

      await page.getByRole("button", { name: "Compare", exact: true }).click();
      await page.locator(".candidate").first().click();
      assert.deepEqual([param(page, "owner"), param(page, "vs_owner")], [tokenOf("fast"), null]);
    }));
});
