// Whose a job's figures are, and how it ended, for jobs that really ran.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import {
  answer,
  expectTexts,
  hover,
  overflowsSideways,
  panel,
  param,
  PHONE,
  startBrowser,
  visit,
} from "./support/browser.mjs";
import { eventually, startDaemon, training, workload } from "./support/daemon.mjs";

let daemon, browser;
const open = (path, check, options = {}) => visit(browser, daemon.url + path, options, check);
const caveats = (page) => page.locator(".caveats li");
const tile = (page, title) => page.locator(".tile", { hasText: title });
const names = (page) => page.locator(".jobs tbody bdi");

before(async () => {
  [daemon, browser] = await Promise.all([startDaemon("2x16GiB"), startBrowser()]);
});
after(() => Promise.all([browser?.close(), daemon?.stop()]));

describe("a job's figures", () => {
  it("are its own beside an intruder, which has charts of its own and is not drawn like a holder", async () => {
    const run = await daemon.start("modest", 1, workload("--gpu-load 20 --gpu-memory 2GiB --seconds 300"));
    await eventually("its work", async () => (await daemon.api(`jobs/${run.id}`)).gpus[0].mean_utilization_percent);
    await run.moreRows(10);
    const intruder = daemon.startUnbooked(0, workload("--gpu-load 70 --gpu-memory 13GiB --seconds 300"));
    await eventually("the intruder", async () => (await daemon.api(`jobs/${run.id}`)).gpus[0].contended_seconds > 3);
    await open("", async (page) => {
      await expectTexts(page.locator(".users .intruder.terms"), ["has no booking · using 13 GiB"]);
      const colour = (row) =>
        page
          .locator(row)
          .first()
          .evaluate((element) => getComputedStyle(element).backgroundColor);
      assert.notEqual(await colour(".users .intruder"), await colour(".users li:not(.intruder)"));
    });
    await run.stop();
    await intruder.stop();
    await open(`job/${run.id}`, async (page) => {
      await page.locator('.finding[data-code="gpu-contended"]').waitFor();
      const peaks = ["gpu-load", "gpu-memory", "intruders-load", "intruders-memory"].map(
        (id) => `[data-panel="${id}"]`,
      );
      await expectTexts(page.locator(`:is(${peaks}) .trace small`), [
        "peak 20 %",
        "peak 2 GiB",
        "peak 70 %",
        "peak 13 GiB",
      ]);
      const { time, seconds, gpus } = (await daemon.api(`jobs/${run.id}/series`)).nodes[0];
      const alone = gpus[0].columns.gpu_utilization_percent.indexOf(20) + 3;
      await hover(page, "cpu", (time[alone] - time[0]) / (time.at(-1) + seconds.at(-1) - time[0]));
      await expectTexts(panel(page, "intruders-load").locator(".trace b"), ["0 %"]);
      await page.getByRole("button", { name: "How to read Intruders" }).first().click();
      await page.getByText("The kernels of two processes take turns").waitFor();
    });
  });

  it("are marked as the whole GPU's where a server outside the job does the work", async () => {
    const run = await daemon.start("client", 1, ["sleep", "300"]);
    const server = daemon.startUnbooked(0, training(80));
    await eventually("the whole GPU's figures", async () => (await daemon.api(`jobs/${run.id}`)).gpus[0].card_figures);
    await run.stop();
    await server.stop();
    await open(`job/${run.id}`, async (page) => {
      await expectTexts(caveats(page), [
        "Load and memory of GPU 0 are those of the whole GPU, and may include other processes.",
      ]);
      await expectTexts(page.locator(":is(.tile, .panel)", { hasText: "whole GPU" }).locator("h3"), [
        "GPU load mean",
        "GPU memory peak",
        "GPU load whole GPU",
        "GPU memory whole GPU",
      ]);
      await page.getByRole("link", { name: "All jobs" }).click();
      await expectTexts(page.locator("tr", { hasText: "client" }).locator(".tag"), [
        "simulated",
        "whole GPU",
        "whole GPU",
      ]);
    });
  });

  it("leave out a GPU that it was not given, and the page names that", async () => {
    const run = await daemon.start("stray", 1, ["env", "CUDA_VISIBLE_DEVICES=1", ...training(60)]);
    await eventually(
      "its work",
      async () => (await daemon.api(`jobs/${run.id}`)).wrong_gpus[0]?.peak_utilization_percent,
    );
    await run.stop();
    await open(
      `job/${run.id}`,
      async (page) => {
        assert.match(
          await caveats(page).innerText(),
          /on GPU 1, which it was not given, for .*up to 60 % load and 4 GiB/,
        );
        await page.locator('.finding[data-code="wrong-gpu"]').waitFor();
        assert.equal(await overflowsSideways(page), false);
      },
      PHONE,
    );
  });

  it("say why there is no load, and that a fraction's is not judged", async () => {
    const run = await daemon.start("light", 1, training(10));
    await run.moreRows(2);
    const job = await run.stop();
    const reason = "the driver does not tell the load of single processes here";
    const gpus = [
      { ...job.gpus[0], fraction: true, mean_utilization_percent: null, not_measured: reason, contended_seconds: 0.2 },
    ];
    const series = await daemon.api(`jobs/${job.id}/series`);
    delete series.nodes[0].gpus[0].columns.gpu_utilization_percent;
    const routes = [
      [`**/jobs/${job.id}`, answer({ ...job, gpus })],
      ["**/series", answer(series)],
    ];
    const check = async (page) => {
      await expectTexts(panel(page, "gpu-load").locator(".blank"), [`No readings: ${reason}.`]);
      await expectTexts(tile(page, "GPU load").locator("p"), ["– no reading", "not measured"]);
      assert.match(
        (await caveats(page).allInnerTexts()).join("\n"),
        /was not measured: the driver.*\nThe load of GPU 0 is not judged.*\nA process without a booking was on GPU 0 for 0.2 s/,
      );
    };
    await open(`job/${job.id}`, check, { routes });
  });

  it("show no overrun once its fraction has been lowered", async () => {
    const holding = workload("--gpu-load 10 --gpu-memory 6GiB --seconds 1.5").join(" ");
    const script = `${holding} && ${daemon.program} config gpu-memory 2GiB && sleep 1`;
    const job = await (await daemon.start("shrinks", 1, ["sh", "-c", script], ["--gpu-memory", "8GiB"])).ended();
    assert.equal(job.state, "succeeded");
    await open(`job/${job.id}`, async (page) => {
      await expectTexts(tile(page, "GPU memory").locator("p"), ["6 GiB", "of 8 GiB"]);
      assert.match(await caveats(page).innerText(), /^The load of GPU 0 is not judged/);
    });
  });

  it("show a fraction that was booked in decimal units as it was typed", async () => {
    const holding = workload("--gpu-memory 1GiB --seconds 1");
    const job = await (await daemon.start("decimal", 1, holding, ["--gpu-memory", "4GB"])).ended();
    await open(`job/${job.id}`, (page) =>
      expectTexts(tile(page, "GPU memory").locator("p"), ["1 GiB", "of 4 GB (3.73 GiB)"]),
    );
  });
});

describe("the overview's jobs", () => {
  let crashed;

  it("have their state, by which they can be filtered", async () => {
    crashed = await (await daemon.start("crashes", 1, workload("--gpu-load 95 --seconds 3 --exit 3"))).ended();
    await open("", async (page) => {
      const row = page.locator("tr", { hasText: "crashes" });
      await expectTexts(row.locator(".outcome > *"), ["failed", "exit 3"]);
      await expectTexts(row.locator(".first-finding.bad, .first-finding.warning"), [crashed.findings[0].title]);
      assert.equal(crashed.findings[0].code, "failed");
      await page.locator('.track .bar.trouble[title*="crashes"]').waitFor();
      await page.getByLabel("State", { exact: true }).selectOption("succeeded");
      await expectTexts(names(page), ["decimal", "shrinks"]);
      assert.equal(param(page, "state"), "succeeded");
    });
  });

  it("include those that wait only when asked for, without figures or a page", async () => {
    const holder = await daemon.start("holds", 2, ["sleep", "300"]);
    const waiter = daemon.command("run", "--gpus", "1", "--wait", "--name", "waits", "--", "true");
    await open("?state=waiting", async (page) => {
      await expectTexts(page.locator(".jobs tbody :is(a, bdi, .badge)"), ["waits", "waiting"]);
      await expectTexts(page.locator('td[data-column="gpus"], .timeline'), [""]);
    });
    await holder.stop();
    await waiter;
  });

  it("are linked by their start, and named as tasks of their array", () => {
    const jobs = [crashed, { ...crashed, kind: "slurm", id: "17", array: { job_id: 4, task_id: 1 }, name: "sweep" }];
    const link = async (locator) => new URL(await locator.getAttribute("href")).searchParams.get("at");
    const check = async (page) => {
      await expectTexts(page.locator(".jobs tbody a"), [`${crashed.id} crashes`, "4_1 sweep"]);
      assert.equal(await link(page.locator(".jobs tbody a").first()), String(Date.parse(crashed.start) / 1000));
      await page.locator('.track .bar[title^="4_1 sweep"]').click();
      await expectTexts(page.locator("h1"), ["4_1 sweep"]);
    };
    const routes = [
      [/\/api\/v1\/jobs\?/, answer({ jobs, next: null })],
      [/\/api\/v1\/jobs\/17\?/, answer(jobs[1])],
      [/\/series/, answer({ expired: true, step_seconds: null, nodes: [], phases: [] })],
    ];
    return open("", check, { routes });
  });

  it("include a running one behind any number of newer ones, but not in a range to come", async () => {
    const run = await daemon.start("long", 0, ["sleep", "300"]);
    for (const name of ["a", "b", "c"]) await (await daemon.start(name, 0, ["true"])).ended();
    // The daemon then answers for three jobs as it does for a thousand.
    const fewer = (route) => route.continue({ url: `${route.request().url()}&limit=2` });
    const check = async (page) => {
      await expectTexts(names(page), ["long", "c", "b"]);
      await expectTexts(page.locator(".track .bar.running"), ["long"]);
    };
    await open("", check, { routes: [[/\/api\/v1\/jobs\?(?!.*limit=)/, fewer]] });
    await open(`?since=${Math.round(Date.now() / 1000) + 86400}`, (page) => page.getByText("No jobs match").waitFor());
    await run.stop();
  });
});
