// A job's page, for jobs that really ran.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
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
  spot,
  startBrowser,
  visit,
} from "./support/browser.mjs";
import { eventually, startDaemon, training, workload } from "./support/daemon.mjs";

/** Whether a short job gets these depends on when its threads were read. profile.test.mjs covers them. */
const BY_CHANCE = ["main-threads", "workers", "neighbours", "idle-writes", "time-spent"];
async function panelIds(page) {
  const ids = await page.locator(".panel").evaluateAll((all) => all.map(({ dataset }) => dataset.panel));
  return ids.filter((id) => !BY_CHANCE.includes(id));
}
const background = (page) => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
const zoomed = (page) => eventually("a zoom in the address", () => param(page, "to"));
const cursorTime = async (page) => Number(await page.locator(".area").first().getAttribute("aria-valuenow"));

describe("a job's page", () => {
  let daemon, browser;
  /** Ended, on two GPUs, with a gap in its middle. */
  let trained;
  const open = (id, check, options = {}) => visit(browser, `${daemon.url}job/${id}`, options, check);

  before(async () => {
    daemon = await startDaemon("2x16GiB");
    browser = await startBrowser();
    const run = await daemon.start("train.py", 2, training(80));
    await run.moreRows(10);
    await daemon.freeze(3000);
    await run.moreRows(10);
    trained = await run.stop();
  });
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  it("sums the job up, then charts every resource", () =>
    open(trained.id, async (page) => {
      await expectTexts(page.locator("h1"), [`${trained.id} train.py`]);
      const [first, second] = trained.gpus.map((gpu) => gpu.mean_utilization_percent);
      const tile = page.locator(".tile", { hasText: "GPU load" });
      await expectTexts(tile.locator(".figure"), [`${Math.round((first + second) / 2)} %`]);
      assert.match(await page.locator(".facts").innerText(), /simulated/);
      const ids = await panelIds(page);
      assert.deepEqual(ids, ["cpu", "ram", "gpu-load", "gpu-memory", "pcie-to", "pcie-from", "power"]);
      for (const id of ["ram", "gpu-load", "gpu-memory", "power"]) assert.ok((await paint(page, id)).line > 50, id);
    }));

  for (const colorScheme of ["light", "dark"]) {
    it(`draws the GPU memory limit, and nothing else, in yellow (${colorScheme})`, () =>
      open(
        trained.id,
        async (page) => {
          assert.ok((await paint(page, "gpu-memory")).yellow > 300);
          for (const id of await panelIds(page)) {
            if (id !== "gpu-memory") assert.equal((await paint(page, id)).yellow, 0, id);
          }
        },
        { colorScheme },
      ));
  }

  it("leaves a gap empty, and reads nothing in it", () =>
    open(trained.id, async (page) => {
      const [{ time, seconds }] = (await daemon.api(`jobs/${trained.id}/series`)).nodes;
      const last = time.findIndex((start, i) => time[i + 1] - start - seconds[i] > 1);
      assert.ok(last >= 0, "the series has a gap");
      const share = (instant) => (instant - time[0]) / (time.at(-1) + seconds.at(-1) - time[0]);
      const [from, to] = [share(time[last] + seconds[last]), share(time[last + 1])];
      assert.deepEqual(await paint(page, "gpu-memory", from + 0.03, to - 0.03), { yellow: 0, line: 0, top: 0 });
      assert.ok((await paint(page, "gpu-memory", 0, from)).line > 0);
      assert.ok((await paint(page, "gpu-memory", to, 1)).line > 0);
      await hover(page, "cpu", (from + to) / 2);
      await expectTexts(panel(page, "gpu-load").locator(".trace b"), ["–", "–"]);
    }));

  it("chooses one GPU, in the address", () =>
    open(trained.id, async (page) => {
      const lines = panel(page, "gpu-load").locator(".trace span");
      await page.getByRole("button", { name: "GPU 1" }).click();
      assert.equal(param(page, "gpu"), "1");
      await page.reload();
      await expectTexts(lines, ["GPU 1"]);
      await expectTexts(panel(page, "pcie").locator(".trace span"), ["to GPU (Rx)", "from GPU (Tx)"]);
      await page.goBack();
      await expectTexts(lines, ["GPU 0", "GPU 1"]);
    }));

  it("shares one cursor and one zoom among the charts", () =>
    open(trained.id, async (page) => {
      await hover(page, "ram", 0.05);
      await page.locator(".cursor").first().waitFor();
      const places = await page.locator(".cursor").evaluateAll((all) => all.map((e) => e.getBoundingClientRect().x));
      assert.equal(places.length, await page.locator(".area").count());
      assert.ok(places.length >= 7);
      assert.equal(new Set(places).size, 1);

      const whole = await paint(page, "gpu-memory");
      await page.mouse.down();
      await hover(page, "ram", 0.15);
      await page.mouse.up();
      await zoomed(page);
      // The gap has left the view, so another chart's limit now spans the width.
      await eventually("the zoom", async () => (await paint(page, "gpu-memory")).yellow > whole.yellow * 1.05);
      await page.goBack();
      await eventually("the whole job", async () => (await paint(page, "gpu-memory")).yellow === whole.yellow);
    }));

  it("works by keyboard alone", () =>
    open(trained.id, async (page) => {
      await page.locator(".area").first().waitFor();
      await eventually("focus on a chart", async () => {
        await page.keyboard.press("Tab");
        return page.locator(".area:focus").count();
      });
      await page.keyboard.press("ArrowRight");
      const first = await cursorTime(page);
      await page.keyboard.press("ArrowRight");
      assert.ok((await cursorTime(page)) > first);
      assert.match(await page.locator(".area:focus").getAttribute("aria-valuetext"), /used [\d.]+ core/);
      await page.keyboard.press("+");
      const end = Number(await zoomed(page));
      await page.keyboard.press("End");
      assert.ok(Number(param(page, "to")) > end, "the view follows the cursor");
      await page.keyboard.press("0");
      assert.equal(param(page, "to"), null);
    }));

  it("fits a phone, where a tap points and a pinch zooms", () =>
    open(
      trained.id,
      async (page) => {
        const { x, y } = await spot(page, "cpu", 0.5);
        assert.equal(await overflowsSideways(page), false);
        await page.touchscreen.tap(x, y);
        await page.locator(".cursor").first().waitFor();
        const session = await page.context().newCDPSession(page);
        const touch = (type, offsets) =>
          session.send("Input.dispatchTouchEvent", {
            type,
            touchPoints: offsets.map((d, id) => ({ x: x + d, y, id })),
          });
        await touch("touchStart", [-20, 20]);
        for (const spread of [40, 60, 80]) await touch("touchMove", [-spread, spread]);
        await touch("touchEnd", []);
        const seconds = Number(await zoomed(page)) - Number(param(page, "from"));
        assert.ok(seconds < trained.elapsed_seconds / 2);
      },
      PHONE,
    ));

  it("keeps a chosen theme in the address and in its links", () =>
    open(trained.id, async (page) => {
      const toggle = page.getByRole("button", { name: "Switch to the dark theme" });
      await toggle.waitFor();
      const light = await background(page);
      await toggle.click();
      await page.getByRole("link", { name: "All jobs" }).click();
      await page.getByRole("heading", { name: "GPUs now" }).waitFor();
      assert.equal(param(page, "theme"), "dark");
      assert.notEqual(await background(page), light);
    }));

  it("offers the series as CSV", () =>
    open(trained.id, async (page) => {
      const [download] = await Promise.all([
        page.waitForEvent("download"),
        page.getByRole("link", { name: "CSV" }).click(),
      ]);
      assert.match(await readFile(await download.path(), "utf8"), /^time,node,gpu,/);
    }));

  it("follows a running job to its end, keeping zoom, focus and cursor", async () => {
    const run = await daemon.start("live", 1, training(50));
    await run.moreRows(6);
    await open(`${run.id}?from=0.1&to=0.9`, async (page) => {
      await expectTexts(page.locator(".heading .badge"), ["running"]);
      const chart = panel(page, "gpu-load").locator(".area");
      const extent = async () => Number(await chart.getAttribute("aria-valuemax"));
      await chart.press("ArrowRight");
      const [time, before] = [await cursorTime(page), await extent()];
      await eventually("new rows", async () => (await extent()) > before);
      const { state, outcome } = await run.stop();
      await expectTexts(page.locator(".heading .outcome > *"), [state, outcome]);
      assert.equal(await cursorTime(page), time);
      assert.equal(await panel(page, "gpu-load").locator(".area:focus").count(), 1);
      await chart.press("Escape");
      await expectTexts(page.locator(".readout"), ["Means from 0.1s to 0.9s"]);
    });
  });

  it("shows a very short CPU-only job, without GPU panels", async () => {
    // It works, since a line at 0 lies on the edge of the area whose pixels are read.
    const { id } = await (await daemon.start("blink", 0, workload("--cpu 1 --seconds 0.2"))).ended();
    await open(id, async (page) => {
      assert.ok((await paint(page, "cpu")).line > 10);
      assert.deepEqual(await panelIds(page), ["cpu", "ram"]);
      await expectTexts(page.locator(".tile h3"), ["CPU load mean", "RAM peak"]);
    });
  });

  it("keeps a hostile name as text, served and saved", async () => {
    const markup = "</script><script>alert(1)</script><img src=x>";
    const { id } = await (await daemon.start(`${markup}\u001b[31m\u202e`, 0, ["true"])).ended();
    const check = async (page) => {
      const name = await page.locator("h1").textContent();
      assert.ok(name.includes(markup), name);
      assert.doesNotMatch(name, /[\p{Cc}\p{Bidi_Control}]/u);
    };
    await open(id, check);
    const file = join(daemon.folder, "hostile.html");
    await daemon.command("report", id, "--html", file);
    await visit(browser, pathToFileURL(file).href, {}, check);
  });

  it("works as a saved file, with no request and no link", async () => {
    const file = join(daemon.folder, "saved.html");
    await daemon.command("report", trained.id, "--html", file);
    await visit(browser, pathToFileURL(file).href, {}, async (page, requests) => {
      assert.ok((await paint(page, "gpu-memory")).yellow > 300);
      await page.getByRole("button", { name: "GPU 0" }).click();
      await page.getByRole("button", { name: "Zoom in" }).click();
      await page.getByRole("button", { name: "Switch to the dark theme" }).click();
      await page.reload();
      await expectTexts(panel(page, "gpu-load").locator(".trace span"), ["GPU 0"]);
      assert.match(await page.locator(".readout").textContent(), /^Means from/);
      assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
      assert.equal(await page.locator("a").count(), 0);
      assert.deepEqual([...new Set(requests.map(({ pathname }) => pathname))], [pathToFileURL(file).pathname]);
    });
  });

  it("names an unknown job", () =>
    open("e999", async (page) => assert.match(await page.getByRole("alert").innerText(), /Not found[^]*e999/), {
      failingRequests: true,
    }));
});
