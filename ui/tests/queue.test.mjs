// The queue, kept GPUs and reservations on the overview.
import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { answer, expectTexts, overflowsSideways, PHONE, startBrowser, visit } from "./support/browser.mjs";
import { eventually, startDaemon } from "./support/daemon.mjs";

const SLEEP = ["sleep", "300"];
const cells = (page, column) => page.locator(`.queue td[data-column="${column}"]`);
const outlook = (page, gpu) => page.locator(".gpu .outlook").nth(gpu);
const reserved = (page) => page.getByRole("group", { name: "Reservations, by GPU" });

describe("the overview of a shared machine", () => {
  let daemon, browser;
  const open = (query, check, options = {}) => visit(browser, daemon.url + query, options, check);
  const started = (id) => eventually(`${id} to run`, async () => (await daemon.api(`jobs/${id}`)).state === "running");

  before(async () => {
    [daemon, browser] = await Promise.all([startDaemon("2x16GiB"), startBrowser()]);
  });
  afterEach(() => daemon.cancelSubmitted());
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  it("shows who waits, and calls the GPU that is kept for them kept", async () => {
    await started(await daemon.submit("first", "--gpus 1 --time 2h", SLEEP));
    const wide = await daemon.submit("<i>wide</i>", "--gpus 2", SLEEP);
    const sweep = await daemon.submit("sweep", "--gpus 2 --array 1-30 --time 3h", SLEEP);
    await open("", async (page) => {
      await expectTexts(page.locator(".gpu .badge"), ["booked", "kept"]);
      await expectTexts(page.locator(":is(#gpus-title, #queue-title) + p"), ["0 of 2 free, 1 kept", "31 jobs waiting"]);
      assert.match(
        await outlook(page, 1).innerText(),
        /^Kept for .+’s waiting job .*<i>wide<\/i>\.\s+A job that ends by .+ can still book it/,
      );
      assert.equal(await page.getByText("Ready to book").count(), 0);

      await expectTexts(cells(page, "job"), [`${wide} <i>wide</i>`, `${sweep} sweep 30 tasks`]);
      await expectTexts(cells(page, "wants"), ["2 GPUs", "2 GPUs for 3h 00m"]);
      const { queue } = await daemon.api("node");
      await expectTexts(cells(page, "why").first(), [queue[0].reason.replaceAll("`", "")]);
      assert.match(await cells(page, "start").first().innerText(), /^within (1h 5\dm|2h 00m) from time limits$/);
      await expectTexts(cells(page, "start").last(), ["no estimate"]);
      await cells(page, "job").getByRole("link").first().click();
      await page.getByText("Waiting to start").waitFor();
    });
  });

  it("says how much of a partly booked GPU is left, until the rest is kept", async () => {
    await started(await daemon.submit("part", "--gpus 1 --gpu-memory 4GiB", SLEEP));
    await open("", async (page) => {
      await expectTexts(page.locator(".gpu .outlook"), ["11.8 GiB left to book.", "Ready to book."]);
      assert.equal(await page.locator(".queue").count(), 0);
      await daemon.submit("wide", "--gpus 2", SLEEP);
      await outlook(page, 0).getByText("The rest is kept for").waitFor();
      assert.equal(await page.getByText("to book").count(), 0);
    });
  });

  it("keeps a long queue short, names nobody where jobs are private, and fits a phone", async () => {
    const machine = await daemon.api("node");
    const hidden = { id: null, user: "", name: "", reason: "", time_seconds: null, estimated_start: null };
    const entry = (_, i) => ({ ...hidden, place: i + 1, gpus: 1, fraction_bytes: null, tasks: 1, since: machine.time });
    const keptFor = { user: "", name: "", job_id: null, reservation_id: null, open_until: null };
    const gpus = machine.gpus.map((gpu) => ({ ...gpu, state: "kept", kept_for: keptFor, bookable_bytes: 0 }));
    const span = { from: "2020-01-01T00:00:00Z", until: "2100-01-01T00:00:00Z" };
    const reservations = [{ id: "", user: "", name: "", gpus: [1], uuids: [gpus[1].uuid], ...span }];
    const routes = [[/\/node$/, answer({ ...machine, gpus, reservations, queue: Array.from({ length: 500 }, entry) })]];
    const check = async (page) => {
      await expectTexts(cells(page, "user"), Array(5).fill("another user"));
      await expectTexts(cells(page, "start"), Array(5).fill("–"));
      await expectTexts(page.locator(".gpu .outlook"), [
        "Kept for another user.",
        "Reserved for another user, until 1 Jan, 00:00.",
      ]);
      await expectTexts(reserved(page).locator(".bar"), ["another user"]);
      await page.getByRole("button", { name: "Show 50 more" }).click();
      await expectTexts(cells(page, "place").last(), ["55"]);
      assert.equal(await overflowsSideways(page), false);
    };
    await open("", check, { routes, ...PHONE });
  });

  // It comes last, since its reservations stay.
  it("shows reservations on their GPUs' cards and lanes, those to come too", async () => {
    await daemon.command("reserve", "--index", "0", "--from", "now", "--for", "1h", "--name", "demo");
    await daemon.command("reserve", "--index", "1", "--from", "+2h", "--for", "2h", "--name", "<b>deadline</b>");
    await open("", async (page) => {
      await expectTexts(page.locator(".gpu .badge"), ["kept", "free"]);
      assert.match(await outlook(page, 0).innerText(), /^Reserved for .+ \(r1 demo\), until /);
      assert.match(
        await outlook(page, 1).innerText(),
        /^Ready to book for a job that ends by .+\s+Reserved for .+<b>dead/,
      );
      await expectTexts(reserved(page).locator(".lane:not(.axis) > span"), ["GPU 0", "GPU 1"]);
      const places = await reserved(page)
        .locator(".bar")
        .evaluateAll((bars) =>
          bars.map(({ style }) => [style.left, style.width].map((n) => Math.round(parseFloat(n) / 25))),
        );
      // In quarters of the four hours to come.
      assert.deepEqual(places, [
        [0, 1],
        [2, 2],
      ]);
    });
    await open("?until=2020-01-01", async (page) => {
      await page.getByText("No jobs match").waitFor();
      assert.equal(await reserved(page).count(), 0);
    });
  });
});
