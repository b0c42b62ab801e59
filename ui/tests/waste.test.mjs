// The page of `gpuyard waste`, for jobs that really ran.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, before, describe, it } from "node:test";
import { expectTexts, overflowsSideways, param, PHONE, startBrowser, visit } from "./support/browser.mjs";
import { startDaemon, training } from "./support/daemon.mjs";

describe("the waste page", () => {
  let daemon, browser, ended, idle;
  const open = (path, check, options = {}) => visit(browser, daemon.url + path, options, check);

  before(async () => {
    daemon = await startDaemon("2x16GiB");
    browser = await startBrowser();
  });
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  it("is reached from the overview, and says that there is nothing yet", () =>
    open("", async (page) => {
      await page.getByRole("link", { name: "Waste" }).click();
      await page.getByText("No job held a GPU in this range.").waitFor();
      await page.getByText("No job has an idle GPU now.").waitFor();
      await page.getByRole("link", { name: "All jobs" }).click();
      await page.getByText("No jobs yet").waitFor();
    }));

  // The later tests look at the jobs that this one starts.
  it("draws used and idle time to scale, and links the jobs", async () => {
    ended = await daemon.start("<b>slow</b>", 1, training(25));
    await ended.moreRows(10);
    await ended.stop();
    idle = await daemon.start("forgotten", 2, ["sleep", "300"]);
    await idle.moreRows(15);
    const { end } = await daemon.api(`jobs/${ended.id}`);
    await open(`waste?until=${end}`, async (page) => {
      const { total } = await daemon.api(`waste?until=${end}`);
      const width = async (part) => (await page.locator(`#groups .waste-bar .${part}`).boundingBox()).width;
      const ratio = (await width("used")) / (await width("idle"));
      assert.ok(Math.abs(ratio - total.used_gpu_hours / total.idle_gpu_hours) < 0.02, `the bars are as ${ratio}`);
      await expectTexts(page.locator("#worst a"), [`${ended.id} <b>slow</b>`]);
      await expectTexts(page.locator(".heading-line .tag"), ["simulated"]);

      await page.getByRole("button", { name: "30d" }).click();
      await expectTexts(page.locator("#worst a"), [`${idle.id} forgotten`, `${ended.id} <b>slow</b>`]);
      await page.locator("#idle-now tr", { hasText: "2 of 2" }).getByRole("link").click();
      await expectTexts(page.locator("h1"), [`${idle.id} forgotten`]);
    });
  });

  it("keeps grouping and range in the address, and downloads them as CSV", () =>
    open("waste", async (page) => {
      await page.getByRole("button", { name: "Account" }).click();
      await page.getByRole("button", { name: "7d" }).click();
      assert.deepEqual([param(page, "by"), param(page, "since")], ["account", "7d"]);
      await page.reload();
      await expectTexts(page.locator("#groups td.name"), ["no account"]);
      const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("CSV").click()]);
      assert.match(await readFile(await download.path(), "utf8"), /^account,jobs,allocated_gpu_hours.*\n,2,/);

      await page.getByLabel("First day").fill("2020-03-01");
      await page.getByLabel("Last day").fill("2020-03-31");
      await page.getByRole("button", { name: "Apply" }).click();
      await page.getByText("No job held a GPU in this range.").waitFor();
      assert.deepEqual([param(page, "since"), param(page, "until")], ["1583020800", "1585699200"]);
      await page.goBack();
      await expectTexts(page.locator("#groups td.name"), ["no account"]);
    }));

  it("names a mistake in the address", () =>
    open("waste?by=colour", (page) => page.getByText("choose user, partition or account").waitFor(), {
      failingRequests: true,
    }));

  it("fits a phone", () =>
    open(
      "waste?theme=dark",
      async (page) => {
        await page.locator("#worst a").first().waitFor();
        assert.equal(await overflowsSideways(page), false);
        const cut = await page
          .locator(".scroller")
          .evaluateAll((all) => all.some((e) => e.scrollWidth > e.clientWidth));
        assert.equal(cut, false);
      },
      PHONE,
    ));
});
