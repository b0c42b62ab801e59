// "All jobs" leads back to the list that the reader left, wherever they have been since.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { expectTexts, param, startBrowser, visit } from "./support/browser.mjs";
import { eventually, startDaemon, training } from "./support/daemon.mjs";

const paramsOf = (url) => Object.fromEntries(new URL(url).searchParams);
const follow = (page, name) => page.getByRole("link", { name, exact: true }).click();

async function allJobs(page) {
  await follow(page, "All jobs");
  await page.getByRole("heading", { name: "GPUs now" }).waitFor();
  return paramsOf(page.url());
}

describe("the overview's filters", () => {
  let daemon, browser, sweep, filters;
  const open = (path, check) => visit(browser, daemon.url + path, {}, check);
  const openFiltered = (check) => open(`?${new URLSearchParams(filters)}`, check);

  before(async () => {
    [daemon, browser] = await Promise.all([startDaemon("2x16GiB"), startBrowser()]);
    sweep = await daemon.submit("sweep", "--gpus 1 --array 1-2", ["sleep", "0.5"]);
    await eventually("the sweep's end", async () => (await daemon.api(`jobs/${sweep}`)).end);
    await (await daemon.start("train.py", 2, training(20))).moreRows(5);
    await daemon.submit("next", "--gpus 1", ["sleep", "300"]);
    const [{ user, partition }] = (await daemon.api("owners")).owners;
    filters = { user, partition, since: "7d", state: "running,succeeded", sort: "-elapsed" };
  });
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  it("are carried by every link to a job, also those chosen since the page was drawn", () =>
    open("", async (page) => {
      const places = [".jobs", ".track", ".gpu", ".queue"];
      for (const place of places) await page.locator(`${place} a`).first().waitFor();
      await page.getByRole("button", { name: "7d" }).click();
      await page.getByRole("button", { name: "Elapsed" }).click();
      const carried = async () => {
        const links = await page.locator("a").evaluateAll((all) => all.map(({ href }) => href));
        return [...new Set(links.map((link) => paramsOf(link).overview))];
      };
      await eventually("the links", async () => (await carried()).join() === "since=7d&sort=-elapsed");
    }));

  it("come back after a zoom, a comparison, the other job's page and a reload", () =>
    openFiltered(async (page) => {
      await page.locator(".jobs a", { hasText: "train.py" }).click();
      await page.getByRole("button", { name: "Zoom in" }).click();
      await page.getByRole("button", { name: "Compare" }).click();
      await page.locator(".candidate").first().click();
      await page.locator(".side-head a").click();
      await page.locator("h1", { hasText: "sweep" }).waitFor();
      await page.reload();
      assert.deepEqual(await allJobs(page), filters);
    }));

  it("come back from an array's tasks", () =>
    openFiltered(async (page) => {
      await page.locator(".jobs a", { hasText: "sweep" }).click();
      await follow(page, "2");
      await follow(page, sweep);
      await expectTexts(page.locator("h1"), [`${sweep} sweep`]);
      assert.deepEqual(await allJobs(page), filters);
    }));

  it("narrow the waste page where it has them too, and follow what is changed there", () =>
    openFiltered(async (page) => {
      await follow(page, "Waste");
      await page.locator("#worst a").first().waitFor();
      const asked = ["user", "partition", "since", "state"].map((name) => param(page, name));
      assert.deepEqual(asked, [filters.user, filters.partition, "7d", null]);
      await page.getByRole("button", { name: "90d" }).click();
      await page.getByLabel("User", { exact: true }).selectOption("All users");
      await page.locator("#groups a").click();
      await page.locator("#worst a").first().click();
      await page.locator(".facts").waitFor();
      assert.deepEqual(await allJobs(page), { ...filters, since: "90d" });
    }));

  it("keep the table's page, until a filter changes", () =>
    open("?page=2", async (page) => {
      await follow(page, "Waste");
      assert.deepEqual(await allJobs(page), { page: "2" });
      await follow(page, "Waste");
      await page.getByRole("button", { name: "7d" }).click();
      assert.deepEqual(await allJobs(page), { since: "7d" });
    }));

  it("are the only thing that a job's address hands on", () =>
    open(`job/${sweep}_1?gpu=0&node=g1&overview=${encodeURIComponent("sort=user&owner=secret")}`, async (page) =>
      assert.deepEqual(await allJobs(page), { sort: "user" }),
    ));
});
