// A job on many nodes, from a log.
import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { expectTexts, overflowsSideways, panel, PHONE, startBrowser, visit } from "./support/browser.mjs";
import { startDaemon } from "./support/daemon.mjs";

const EIGHT = [0, 1, 2, 3, 4, 5, 6, 7];
const NODES = EIGHT.map((n) => `g${n + 1}`);

describe("a job on 8 nodes of 8 GPUs", () => {
  let daemon, browser, url;

  before(async () => {
    [daemon, browser] = await Promise.all([startDaemon("1x16GiB"), startBrowser()]);
    const rows = ["time,node,gpu,gpu_utilization_percent,gpu_power_watts,cpu_cores"];
    for (let minute = 0; minute < 60; minute++) {
      for (const [n, node] of NODES.entries()) {
        const load = node === "g6" ? 30 : 90;
        for (const gpu of EIGHT)
          rows.push([1772442000 + minute * 60, node, gpu, load, 300 + 10 * n + gpu, n + 1].join());
      }
    }
    const [log, file] = ["log.csv", "log.html"].map((name) => join(daemon.folder, name));
    await writeFile(log, `${rows.join("\n")}\n`);
    await daemon.command("report", "--from", log, "--html", file);
    url = pathToFileURL(file).href;
  });
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  const lines = (page, id) => panel(page, id).locator(".trace :is(span, b)");

  it("has a strip and a row for each node, then for a node's GPUs, then one GPU", () =>
    visit(browser, url, {}, async (page) => {
      const loads = NODES.flatMap((node) => [node, node === "g6" ? "30 %" : "90 %"]);
      await expectTexts(lines(page, "gpu-load"), loads);
      await expectTexts(page.locator("tbody th button"), NODES);

      await page.getByRole("button", { name: "g3", exact: true }).click();
      await expectTexts(
        lines(page, "gpu-load"),
        EIGHT.flatMap((gpu) => [`GPU ${gpu}`, "90 %"]),
      );
      await expectTexts(lines(page, "cpu"), ["g3", "3 cores"]);
      await expectTexts(
        page.locator("tbody th"),
        EIGHT.map((gpu) => `GPU g3:${gpu}`),
      );

      await page.getByLabel("GPU", { exact: true }).selectOption("GPU 5");
      await expectTexts(lines(page, "power"), ["GPU 5", "325 W"]);
      await page.getByLabel("Node", { exact: true }).selectOption("All nodes");
      await expectTexts(lines(page, "gpu-load"), loads);
    }));

  it("points at the node that lags", () =>
    visit(browser, `${url}?finding=gpu-imbalance`, {}, async (page) => {
      await expectTexts(panel(page, "gpu-load").locator(".trace:not(.faint) span"), ["g6"]);
      await expectTexts(page.locator(".singled-out button"), ["g6"]);
      await expectTexts(page.locator(".chosen p span"), ["whole job · g6"]);
    }));

  it("takes the node from a GPU's address, fits a phone, and shows only what the log has", () =>
    visit(browser, `${url}?gpu=g8:1`, PHONE, async (page) => {
      await expectTexts(lines(page, "cpu"), ["g8", "8 cores"]);
      await expectTexts(page.locator(".panel h3"), ["CPU load", "GPU load", "Power"]);
      await expectTexts(page.locator(".tile h3"), ["CPU load mean", "GPU load mean", "Power sum of 64"]);
      await expectTexts(page.locator("thead th"), ["GPU", "Mean load", "Mean power", "Energy"]);
      assert.equal(await overflowsSideways(page), false);
    }));
});
