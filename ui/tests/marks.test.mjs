// A job's own marks on its charts, and its page inside a notebook.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { overflowsSideways, PHONE, startBrowser, visit } from "./support/browser.mjs";
import { eventually, startDaemon, training } from "./support/daemon.mjs";

const HOSTILE = "<img src=x onerror=alert(1)>";

describe("marks", () => {
  let daemon, browser, job;
  const labels = (page) => page.locator(".mark-labels li").allTextContents();

  before(async () => {
    daemon = await startDaemon("1x16GiB");
    browser = await startBrowser();
    const run = await daemon.start("train.py", 1, training(80));
    for (const text of ["epoch 1", HOSTILE, "epoch 3"]) {
      await daemon.command("mark", "--job", run.id, text);
      // Over two seconds, since marks are placed by the whole second and each label needs room.
      await run.moreRows(12);
    }
    job = await run.stop();
  });

  after(async () => {
    await browser?.close();
    await daemon?.stop();
  });

  it("are labelled above the charts as text, with a line through each", () =>
    visit(browser, `${daemon.url}job/${job.id}`, {}, async (page) => {
      await eventually("the labels", async () => (await labels(page)).length === 3);
      assert.deepEqual(await labels(page), ["epoch 1", HOSTILE, "epoch 3"]);
      const label = await page.locator(".mark-labels li").nth(1).boundingBox();
      const line = await page.locator(".panel").first().locator(".mark-line").nth(1).boundingBox();
      assert.ok(Math.abs(label.x - line.x) < 1);
    }));

  it("fit a phone", () =>
    visit(browser, `${daemon.url}job/${job.id}`, PHONE, async (page) => {
      await page.locator(".mark-labels li").first().waitFor();
      assert.equal(await overflowsSideways(page), false);
      const cut = await page
        .locator(".mark-labels button", { hasText: /^epoch \d$/ })
        .evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth).length);
      assert.equal(cut, 0);
    }));

  it("show their whole text on a phone, where a tap opens a label that was cut", async () => {
    const long = "validation of checkpoint step_120000 on the held-out set: loss=0.4312,acc=0.9127,f1=0.8841,ppl=12.7";
    const run = await daemon.start("long.py", 1, training(80));
    await daemon.command("mark", "--job", run.id, long);
    await run.moreRows(5);
    const { id } = await run.stop();
    const check = async (page) => {
      const label = page.locator(".mark-labels button");
      await label.tap();
      const text = page.locator(".mark-text");
      await text.getByText(long).waitFor();
      assert.ok(await text.evaluate((element) => element.scrollWidth <= element.clientWidth));
      assert.equal(await overflowsSideways(page), false);
      await label.tap();
      await text.waitFor({ state: "detached" });
    };
    await visit(browser, `${daemon.url}job/${id}`, PHONE, check);
  });

  it("share a label when they are of one second, so that none is out of reach", async () => {
    const run = await daemon.start("burst.py", 1, training(80));
    const texts = ["a", "b", "c", "d"];
    await run.moreRows(5);
    await Promise.all(texts.map((text) => daemon.command("mark", "--job", run.id, text)));
    await run.moreRows(5);
    const { id } = await run.stop();
    await visit(browser, `${daemon.url}job/${id}`, {}, (page) =>
      eventually("all four", async () => (await labels(page)).join(" · ").split(" · ").sort().join() === texts.join()),
    );
  });

  it("show with the charts in the frame that a notebook has", async () => {
    const file = join(daemon.folder, "notebook.html");
    await daemon.command("report", job.id, "--html", file);
    const saved = (await readFile(file, "utf8")).replaceAll("&", "&amp;").replaceAll('"', "&quot;");
    await writeFile(file, `<iframe sandbox="allow-scripts" width="1000" height="900" srcdoc="${saved}"></iframe>`);
    await visit(browser, pathToFileURL(file).href, {}, async (page) => {
      const frame = page.frameLocator("iframe");
      await frame.locator("canvas").first().waitFor();
      await frame.getByText("epoch 3").waitFor();
      await frame.getByRole("button", { name: "Zoom in" }).click();
      await frame.getByText(/Means from/).waitFor();
    });
  });
});
