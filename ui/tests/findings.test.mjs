// Findings, guides and comparisons, for jobs that really ran and were really diagnosed.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import {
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
import { eventually, startDaemon, training, workload } from "./support/daemon.mjs";

const finding = (page, code) => page.locator(`.finding[data-code="${code}"]`);
const chooser = (page, code) => finding(page, code).locator("h3 button");
const lines = (page, id, which = "") => panel(page, id).locator(`.trace${which} span`);
const figures = (page, title) => page.getByRole("row", { name: title }).locator("td");

let daemon, browser;
/** `slow` waits for copies after a start-up; `fast` is its shorter, later run; `uneven` leaves GPU 2 of two unused. */
let slow, fast, uneven;
const open = (address, check, options = {}) => visit(browser, `${daemon.url}job/${address}`, options, check);

before(async () => {
  daemon = await startDaemon("4x16GiB");
  const start = (name, gpus, flags) => daemon.start(name, gpus, workload(`--gpu-memory 8GiB ${flags}`));
  const runs = [
    await start("train.py", 1, "--seconds 9 --start-up 3 --gpu-load 30 --pcie-to-gpu 8GB"),
    await start("other.py", 2, "--seconds 6 --gpu-load 90,0"),
    await start("train.py", 1, "--seconds 6 --gpu-load 92"),
  ];
  await daemon.command("mark", "--job", runs[0].id, "epoch 1");
  browser = await startBrowser();
  [slow, uneven, fast] = await Promise.all(runs.map((run) => run.ended()));
  assert.deepEqual(
    [slow, uneven, fast].map(({ findings }) => findings[0].code),
    ["transfer-bound", "gpu-unused", "healthy"],
  );
});
after(() => Promise.all([browser?.close(), daemon?.stop()]));

describe("findings", () => {
  it("come first, with advice whose code can be copied", () =>
    open(
      slow.id,
      async (page) => {
        const [{ title, severity, evidence, advice }] = slow.findings;
        const first = page.locator(".heading + .findings > li").first();
        await expectTexts(first.locator(".finding-title, .badge, .evidence > :first-child"), [
          title,
          severity,
          evidence,
        ]);
        assert.match(await first.locator(".stake").innerText(), /GPU-hours at stake/);
        const pieces = advice.split("`").filter((_, i) => i % 2 === 1);
        await expectTexts(first.locator("code"), pieces);
        await first.getByRole("button", { name: `Copy ${pieces[1]}` }).click();
        assert.equal(await page.evaluate(() => navigator.clipboard.readText()), pieces[1]);
      },
      { permissions: ["clipboard-read"] },
    ));

  it("highlight their stretch on every chart, in the address", () =>
    open(slow.id, async (page) => {
      await chooser(page, "transfer-bound").click();
      assert.equal(param(page, "finding"), "transfer-bound");
      await page.reload();
      const work = await page.locator('[data-phase="work"]').boundingBox();
      const startUp = await page.locator('[data-phase="start-up"]').boundingBox();
      assert.ok(startUp.width > 100 && startUp.x < work.x);
      const frames = await page.locator(".highlight").all();
      assert.equal(frames.length, await page.locator(".area").count());
      for (const frame of frames) assert.ok(Math.abs((await frame.boundingBox()).x - work.x) < 2);

      await hover(page, "cpu", 0.1);
      await page.locator(".readout", { hasText: "start-up" }).waitFor();
      await page.getByRole("button", { name: "Zoom to it" }).click();
      await page.mouse.move(0, 0);
      await expectTexts(panel(page, "gpu-load").locator(".trace small"), ["peak 30 %"]);
      await expectTexts(page.locator(".strip li"), ["work"]);
      await page.goBack();
      await page.goBack();
      await expectTexts(page.locator(".highlight"), []);
    }));

  it("single out their GPUs, by keyboard, also in a saved page", async () => {
    const file = join(daemon.folder, "uneven.html");
    await daemon.command("report", uneven.id, "--html", file);
    await visit(browser, `${pathToFileURL(file).href}?gpu=1`, {}, async (page) => {
      await chooser(page, "gpu-unused").press("Enter");
      await expectTexts(lines(page, "gpu-load", ":not(.faint)"), ["GPU 2"]);
      await expectTexts(lines(page, "gpu-load", ".faint"), ["GPU 1"]);
      await expectTexts(page.locator(".singled-out th"), ["GPU 2 simulated"]);
      await eventually("focus on the way out", async () => {
        await page.keyboard.press("Tab");
        return page.locator('[aria-label="Clear the highlight"]:focus').count();
      });
      await page.keyboard.press("Space");
      await expectTexts(lines(page, "gpu-load", ".faint"), []);
      assert.equal(await page.getByRole("button", { name: "Compare" }).count(), 0);
    });
  });

  it("are shown for a log of two nodes, which has no user and no daemon", async () => {
    const rows = ["time,node,gpu,gpu_utilization_percent"];
    for (let minute = 0; minute < 60; minute++) {
      for (const gpu of ["g1,0", "g1,1", "g2,0", "g2,1"]) {
        rows.push(`${1772442000 + minute * 60},${gpu},${gpu === "g2,1" ? 30 : 90}`);
      }
    }
    const [log, file] = ["log.csv", "log.html"].map((name) => join(daemon.folder, name));
    await writeFile(log, `${rows.join("\n")}\n`);
    await daemon.command("report", "--from", log, "--html", file);
    await visit(browser, pathToFileURL(file).href, {}, async (page) => {
      await expectTexts(page.locator("h1, .facts dt"), ["log.csv", "Nodes", "GPUs", "Started", "Ran for"]);
      await chooser(page, "gpu-imbalance").click();
      await expectTexts(panel(page, "gpu-load").locator(".trace:not(.faint) :is(span, b)"), ["GPU g2:1", "30 %"]);
      await eventually("only that GPU's line to be solid", async () => {
        const { line } = await paint(page, "gpu-load", 0.4, 0.5);
        return line > 20 && line < 300;
      });
      await expectTexts(page.locator(".panel h3"), ["GPU load"]);
      assert.equal(await page.locator("a").count(), 0);
    });
  });

  it("are in the overview's table, which sorts the worst first", () =>
    visit(browser, `${daemon.url}?sort=finding`, {}, (page) =>
      expectTexts(
        page.locator('td[data-column="finding"]'),
        [uneven, slow, fast].map(({ findings }) => findings[0].title),
      ),
    ));
});

describe("the charts' guides", () => {
  it("say what the manual says, and every chart has one", () =>
    open(slow.id, async (page) => {
      const manual = await readFile(new URL("../../docs/reference/charts.md", import.meta.url), "utf8");
      const words = (text) => text.match(/\w+/g).join(" ");
      const sections = manual.split(/^## /m).slice(1).map(words);
      await page.locator(".panel").first().waitFor();
      for (const chart of await page.locator(".panel, .phases").all()) {
        const button = chart.getByRole("button", { name: "How to read" });
        const title = (await button.getAttribute("title")).replace("How to read ", "");
        await button.press("Enter");
        assert.ok(sections.includes(words(`${title} ${await page.locator(".guide").innerText()}`)), title);
        await button.press("Enter");
      }
      await panel(page, "pcie").locator(".guide-button").click();
      assert.match(await panel(page, "pcie").innerText(), /reverse Rx and Tx/);
    }));
});

describe("two jobs", () => {
  it("are picked from a list, laid over each other, and set side by side", () =>
    open(fast.id, async (page) => {
      await page.getByRole("button", { name: "Compare" }).click();
      await expectTexts(page.locator(".candidate b"), [`${slow.id} train.py`, `${uneven.id} other.py`]);
      await page.locator(".candidate").first().click();
      assert.equal(param(page, "vs"), slow.id);
      await page.reload();

      await expectTexts(lines(page, "gpu-load"), [fast.id, slow.id]);
      const swatches = panel(page, "gpu-load").locator(".swatch path");
      assert.deepEqual(await swatches.evaluateAll((all) => all.map((e) => e.hasAttribute("stroke-dasharray"))), [
        false,
        true,
      ]);
      // Both begin at 0, so one is at work while the other starts up, and has ended while the other works.
      const loads = panel(page, "gpu-load").locator(".trace b");
      await hover(page, "cpu", 0.2);
      await expectTexts(loads, ["92 %", "0 %"]);
      await hover(page, "cpu", 0.9);
      await expectTexts(loads, ["–", "30 %"]);

      const [from, to] = [slow, fast].map(({ gpus }) => Math.round(gpus[0].mean_utilization_percent));
      await expectTexts(figures(page, "GPU load"), [`${from} %`, `${to} %`, `+${to - from} points`]);
      await expectTexts(figures(page, "GPU memory"), ["8 GiB", "8 GiB", "same"]);
      await expectTexts(finding(page, "transfer-bound").locator(".remark"), [`gone in ${fast.id}`]);
      await expectTexts(finding(page, "healthy").locator(".remark"), ["new"]);

      await chooser(page, "transfer-bound").click();
      assert.equal(param(page, "finding"), "vs.transfer-bound");
      await expectTexts(lines(page, "gpu-load", ".faint"), [fast.id]);
      await page.getByRole("button", { name: "Stop comparing" }).click();
      await expectTexts(lines(page, "gpu-load"), ["GPU 3"]);
      assert.equal(new URL(page.url()).search, "");
    }));

  it("are picked by id, on a phone, and a wrong id is explained", () =>
    open(
      slow.id,
      async (page) => {
        async function type(id) {
          await page.getByRole("button", { name: "Compare" }).tap();
          await page.getByLabel("Job id").fill(` ${id} `);
          assert.equal(await overflowsSideways(page), false);
          await page.keyboard.press("Enter");
        }
        await type("e999");
        assert.match(await page.getByRole("alert").innerText(), /Cannot compare.*e999/);
        await type(slow.id);
        await page.getByRole("alert").getByText("both are the same job").waitFor();
        await type(uneven.id);
        await expectTexts(figures(page, "Number of GPUs"), ["1", "2", "+1 +100 %"]);
        await expectTexts(figures(page, "Power").locator("small").first(), ["sum of 2"]);
        await expectTexts(panel(page, "gpu-load").locator(".trace small"), ["peak 30 %", "peak 90 %"]);
        assert.equal(await overflowsSideways(page), false);
      },
      { ...PHONE, failingRequests: true },
    ));

  it("follow one that still runs, and keep its finding chosen", async () => {
    const run = await daemon.start("train.py", 1, training(95));
    await open(`${slow.id}?vs=${run.id}`, async (page) => {
      await chooser(page, "healthy").click();
      const width = async () => (await panel(page, "cpu").locator(".highlight").boundingBox()).width;
      const before = await width();
      await eventually("the highlight to grow", async () => (await width()) > before);
      const { state } = await run.stop();
      await expectTexts(page.locator(".side-head .badge"), ["succeeded", state]);
      await expectTexts(finding(page, "healthy"), []);
    });
  });
});
