// Reports that `gpuyard report --html` saved before their job had ended.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { expectTexts, overflowsSideways, PHONE, startBrowser, visit } from "./support/browser.mjs";
import { eventually, startDaemon, training } from "./support/daemon.mjs";

const LIVE_WORDS = /Running for|Waiting (to|for)|This page (shows|keeps|will)/;

describe("a saved report", () => {
  let daemon, browser, sweep;

  before(async () => {
    [daemon, browser] = await Promise.all([startDaemon("1x16GiB"), startBrowser()]);
    sweep = await daemon.submit("sweep", "--gpus 1 --array 1-2", training(80));
    await eventually("a running task", async () => (await daemon.api(`jobs/${sweep}_1`)).elapsed_seconds > 1);
  });
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  async function save(id) {
    const file = join(daemon.folder, `${id}.html`);
    await daemon.command("report", id, "--html", file);
    return pathToFileURL(file).href;
  }

  for (const [what, task, subject, badges] of [
    ["a running job", "_1", "the job was still running", ["running"]],
    ["a waiting job", "_2", "the job was still waiting", ["waiting"]],
    ["an array", "", "the array was still running", ["running", "running", "waiting"]],
  ]) {
    it(`of ${what} says when it was saved, and does not pass for a live page`, async () => {
      const from = Math.floor(Date.now() / 1000) * 1000;
      const url = await save(sweep + task);
      const to = Date.now();
      await visit(browser, url, PHONE, async (page) => {
        await page.clock.setSystemTime(to + 86_400_000);
        await page.reload();
        const note = await page.locator(".banner").innerText();
        const [, when] = new RegExp(`saved on (.+), while ${subject}\\. It does not update`).exec(note) ?? [];
        assert.ok(Date.parse(`${when} UTC`) >= from && Date.parse(`${when} UTC`) <= to, note);
        await expectTexts(
          page.locator(":is(.heading, .task-group) .badge"),
          badges.map((state) => `${state} when saved`),
        );
        assert.doesNotMatch(await page.locator("main").innerText(), LIVE_WORDS);
        assert.equal(await overflowsSideways(page), false);
      });
    });
  }

  it("of a job that had ended says nothing of the kind", async () => {
    await daemon.cancelSubmitted();
    await visit(browser, await save(`${sweep}_1`), {}, async (page) => {
      await expectTexts(page.locator(".heading .badge, .banner"), ["cancelled"]);
    });
  });
});
