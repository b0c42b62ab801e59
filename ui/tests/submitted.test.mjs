// Submitted jobs and arrays, in the job table and on their own pages.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { answer, expectTexts, overflowsSideways, PHONE, startBrowser, visit } from "./support/browser.mjs";
import { eventually, startDaemon } from "./support/daemon.mjs";

const SLEEP = ["sleep", "300"];
const FIGURES = ["gpus", "gpu-load", "gpu-memory", "cpu", "ram"].map((id) => `td[data-column="${id}"]`).join();
const tasks = (page, state) => page.locator(`.task-group[data-state="${state}"] a`);

describe("submitted jobs", () => {
  let daemon, browser, sweep;
  const open = (path, check, options = {}) => visit(browser, daemon.url + path, options, check);
  const reaches = (id, state) =>
    eventually(`${id} to be ${state}`, async () => (await daemon.api(`jobs/${id}`)).state === state);

  before(async () => {
    [daemon, browser] = await Promise.all([startDaemon("2x16GiB"), startBrowser()]);
    sweep = await daemon.submit("<b>lr</b>", "--gpus 1 --array 1-5", ["sh", "-c", "sleep 0.5; test {task} != 4"]);
    await reaches(sweep, "failed");
  });
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  it("give an array one row without figures, and each task a bar", () =>
    open("", async (page) => {
      await expectTexts(page.locator(".jobs tbody :is(a, .outcome)"), [
        `${sweep} <b>lr</b>`,
        "failed 1 failed, 4 succeeded",
      ]);
      await expectTexts(page.locator(FIGURES), ["", "", "", "", ""]);
      assert.equal(await page.locator(".track .bar").count(), 5);
      await page.locator(".track .bar.trouble").click();
      await expectTexts(page.locator("h1"), [`${sweep}_4 <b>lr</b>`]);
      assert.equal(await page.getByText("Job id").count(), 0);
    }));

  it("give an array a page with its failed tasks first, and no charts", () =>
    open("", async (page, requests) => {
      await page.locator(".jobs tbody a").click();
      await expectTexts(page.locator(".task-group h3"), ["failed 1 task", "succeeded 4 tasks"]);
      await expectTexts(tasks(page, "succeeded"), ["1", "2", "3", "5"]);
      await expectTexts(page.locator(".task-commands code"), [
        `gpuyard logs ${sweep}_4`,
        `gpuyard rerun --failed ${sweep}`,
      ]);
      await expectTexts(page.locator("#summary-title + p"), ["of 5 started tasks"]);
      assert.match(await page.locator('[data-code="failed"] .detail').innerText(), /In 1 of 5 started tasks/);
      assert.deepEqual(
        requests.filter(({ pathname }) => pathname.endsWith("/series")),
        [],
      );

      await tasks(page, "failed").click();
      await expectTexts(page.locator("h1"), [`${sweep}_4 <b>lr</b>`]);
      await page.locator(".facts").getByRole("link", { name: sweep, exact: true }).click();
      await expectTexts(page.locator("h1"), [`${sweep} <b>lr</b>`]);
    }));

  it("save an array's page without links", async () => {
    const file = join(daemon.folder, "sweep.html");
    await daemon.command("report", sweep, "--html", file);
    await visit(browser, pathToFileURL(file).href, {}, async (page) => {
      await expectTexts(tasks(page, "failed"), ["4"]);
      assert.equal(await page.locator("main a[href], canvas").count(), 0);
    });
  });

  it("are not compared with a whole array", () =>
    open(`job/${sweep}_1?vs=${sweep}`, (page) =>
      expectTexts(page.getByRole("alert"), [`Cannot compare: ${sweep} is an array; choose one of its tasks.`]),
    ));

  it("list only the first of 25,000 tasks, also on a phone", async () => {
    const states = [
      { state: "waiting", count: 24_992, tasks: "100-25091" },
      { state: "timeout", count: 8, tasks: "1-3,5,10-40:10" },
    ];
    const job = { ...(await daemon.api(`jobs/${sweep}`)), task_states: states };
    const check = async (page) => {
      await expectTexts(page.locator(".task-group h3"), ["timeout 8 tasks", "waiting 24,992 tasks"]);
      await expectTexts(tasks(page, "timeout"), ["1", "2", "3", "5", "10", "20", "30", "40"]);
      await expectTexts(tasks(page, "waiting").last(), ["139"]);
      await page.getByRole("button", { name: "Show 500 more" }).click();
      await expectTexts(tasks(page, "waiting").last(), ["639"]);
      assert.equal(await overflowsSideways(page), false);
    };
    await open(`job/${sweep}`, check, { routes: [[`**/jobs/${sweep}`, answer(job)]], ...PHONE });
  });

  it("say why they wait, show their charts once they start, and say that they were cancelled", async () => {
    const holder = await daemon.start("holder", 2, SLEEP);
    const id = await daemon.submit("next", "--gpus 1", SLEEP);
    await open("?state=waiting", async (page) => {
      await page.locator(".jobs tbody a").click();
      await page.getByText("Waiting to start").waitFor();
      const { waits_because: reason, user, partition: group } = await daemon.api(`jobs/${id}`);
      await page.locator(".notice").getByText(reason.replaceAll("`", "")).waitFor();
      await expectTexts(page.locator(".facts dt"), ["User", ...(group === user ? [] : ["Group"]), "Node", "Submitted"]);
      // A link that named the time of submission would no longer find the job.
      await holder.moreRows(10);
      await holder.stop();
      await page.locator("canvas").first().waitFor();
      await daemon.command("cancel", id);
      await expectTexts(page.locator(".heading .badge"), ["cancelled"]);
    });
  });

  it("say why they never started, and have neither figures nor a bar", async () => {
    const first = await daemon.submit("first", "--gpus 0", SLEEP);
    const id = await daemon.submit("second", `--gpus 1 --after ${first}`, SLEEP);
    await daemon.command("cancel", first);
    const { outcome } = await eventually("its end", async () => {
      const job = await daemon.api(`jobs/${id}`);
      return job.never_started && job;
    });
    await open("", async (page) => {
      const row = page.locator(".jobs tr", { hasText: "second" });
      await expectTexts(row.locator(".outcome small"), ["never started"]);
      await expectTexts(row.locator("td.number"), Array(7).fill(""));
      assert.equal(await page.locator(`.track .bar[title^="${id} "]`).count(), 0);
      await row.getByRole("link").click();
      await page.getByText("This job never started").waitFor();
      await page.locator(".notice").getByText(outcome).waitFor();
      assert.equal(await page.locator(".tile").count(), 0);
    });
  });
});
