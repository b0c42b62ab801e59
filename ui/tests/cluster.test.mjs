// A cluster view's overview. Its thousand nodes are made up, on the way from a real daemon.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { answer, expectTexts, overflowsSideways, param, PHONE, startBrowser, visit } from "./support/browser.mjs";
import { eventually, startDaemon } from "./support/daemon.mjs";

const THOUSAND = Array.from({ length: 1000 }, (_, i) => ({
  node: `g${i + 1}`,
  up: i !== 16,
  driver_failing: false,
  gpus: 8,
  free: i % 10 === 0 ? 8 : 0,
  booked: i % 10 === 0 ? 0 : i === 41 ? 7 : 8,
  idle: i % 100 === 5 ? 2 : 0,
  faulty: i === 41 ? 1 : 0,
  measured: i === 41 ? 7 : 8,
  mean_utilization_percent: i % 10 === 0 ? 0 : 80,
  simulated: true,
}));

describe("the overview of a thousand nodes", () => {
  let daemon, browser;

  before(async () => {
    [daemon, browser] = await Promise.all([startDaemon("2x16GiB"), startBrowser()]);
  });
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  function open(list, check, device = {}) {
    const usual = { is_view: true, time: new Date().toISOString(), problem: null, age_seconds: 2, nodes: THOUSAND };
    const routes = [[/\/nodes$/, answer({ ...usual, ...list })]];
    return visit(browser, daemon.url, { routes, failingRequests: true, ...device }, check);
  }

  it("sums the nodes that are up, and narrows the map by state and by name", () =>
    open({}, async (page) => {
      await expectTexts(page.locator(".figure"), ["999", "800", "7,191", "20", "1", "72 %"]);
      assert.equal(await page.locator(".node-map button").count(), 1000);
      await page.getByRole("button", { name: "Faulty or down" }).click();
      await expectTexts(page.locator(".node :is(b, span)"), [
        "g17",
        "down",
        "g42",
        "0 of 8 free · 1 faulty · load 80 %",
      ]);
      await page.getByRole("button", { name: "All", exact: true }).click();
      await page.getByLabel("Find a node").pressSequentially("G100");
      await expectTexts(page.locator(".node b"), ["g100", "g1000"]);
    }));

  it("shows the GPUs of the node that is chosen, also on a phone", () =>
    open(
      {},
      async (page, requests) => {
        const machine = await daemon.api("node");
        await page.route(/\/node\?/, answer({ ...machine, node: "g7" }));
        await page.getByLabel(/^g7:/).click();
        await expectTexts(page.locator("#gpus-title, .gpu h3"), ["GPUs of g7", "GPU 0", "GPU 1"]);
        assert.equal(param(page, "node"), "g7");
        assert.equal(requests.find(({ pathname }) => pathname.endsWith("/node")).search, "?node=g7");
        assert.equal(await overflowsSideways(page), false);
      },
      PHONE,
    ));

  it("calls no kept GPU free, though it knows neither the queue nor whom a GPU is kept for", async () => {
    const { gpus, ...machine } = await daemon.api("node");
    const kept = gpus.map((gpu) => ({ ...gpu, state: "kept", kept_for: undefined, bookable_bytes: undefined }));
    const nodes = [THOUSAND[0], { ...THOUSAND[10], gpus: 2, free: 0, kept: 2 }];
    await open({ nodes }, async (page) => {
      await page.route(/\/node\?/, answer({ ...machine, gpus: kept, queue: undefined, reservations: undefined }));
      await expectTexts(page.locator(".tile", { hasText: "Free" }).locator("p"), ["8", "of 10 GPUs, 2 kept"]);
      await page.locator(".node", { has: page.locator(".bar.kept") }).click();
      await expectTexts(page.locator(".node[aria-pressed=true] span"), ["0 of 2 free · 2 kept · load 0 %"]);
      await expectTexts(page.locator(".gpu-foot"), Array(2).fill("Kept for a waiting job or a reservation."));
    });
  });

  it("gives no figures, rather than zeros, when every node is down", () =>
    open({ nodes: THOUSAND.slice(16, 17) }, (page) =>
      expectTexts(page.locator(".figure"), ["0", ...Array(5).fill("– no reading")]),
    ));

  it("counts a node whose driver lists no GPU as faulty, not as one without GPUs", () => {
    const none = { gpus: 0, free: 0, booked: 0, measured: 0, mean_utilization_percent: null };
    const nodes = [THOUSAND[0], { ...THOUSAND[1], ...none, driver_failing: true }, { ...THOUSAND[2], ...none }];
    return open({ nodes }, async (page) => {
      await expectTexts(page.locator(".tile", { hasText: "Faulty" }).locator(".figure"), ["0 + 1 node"]);
      await page.getByRole("button", { name: "Faulty or down" }).click();
      await expectTexts(page.locator(".node :is(b, span)"), ["g2", "the GPU driver is failing"]);
    });
  });

  it("takes the mean load over the GPUs that have one", () => {
    const nodes = [
      { ...THOUSAND[1], measured: 1, mean_utilization_percent: 100 },
      { ...THOUSAND[2], measured: 8, mean_utilization_percent: 10 },
    ];
    return open({ nodes }, (page) => expectTexts(page.locator(".tile:last-child p"), ["20 %", "of 9 GPUs"]));
  });

  it("heads a node that is down as down", () =>
    open({}, async (page) => {
      const driver = { version: null, simulated: false, problem: "Prometheus has had nothing from this node since" };
      await page.route(/\/node\?/, answer({ ...(await daemon.api("node")), node: "g17", driver, gpus: [] }));
      await page.getByLabel(/^g17:/).click();
      await expectTexts(page.locator("[aria-labelledby=gpus-title] .notice strong"), ["This node is down"]);
    }));

  it("calls neither the waste nor a running job current while Prometheus is not answering", async () => {
    const idle = await daemon.start("forgotten", 1, ["sleep", "300"]);
    await eventually("an idle allocation", async () => (await daemon.api("waste")).idle_now.length);
    await open({ problem: "Prometheus is not answering", age_seconds: 7200 }, async (page) => {
      await page.getByRole("link", { name: "Waste" }).click();
      await expectTexts(page.getByRole("alert"), [
        "Prometheus is not answering. These figures are as they were 2h 00m ago. Jobs in the history are still shown.",
      ]);
      await expectTexts(page.locator("#idle-now :is(p, td)"), ["Not known until Prometheus answers again."]);
      await page.locator("#worst a").click();
      await page.getByText("A running job’s state and figures are as they were 2h 00m ago").waitFor();
    });
    await idle.stop();
  });

  it("says that Prometheus is not answering, and how old the figures are", () =>
    open({ problem: "Prometheus is not answering", age_seconds: 300 }, (page) =>
      expectTexts(page.getByRole("alert"), [
        "Prometheus is not answering. The nodes and running jobs are as they were 5m 00s ago. Jobs in the history are still shown.",
      ]),
    ));
});
