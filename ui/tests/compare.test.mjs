// What a comparison may claim. Each answer is a real one, altered on its way.
import { after, before, describe, it } from "node:test";
import { answer, expectTexts, panel, startBrowser, visit } from "./support/browser.mjs";
import { startDaemon, training } from "./support/daemon.mjs";

const GIB = 2 ** 30;
const ROWS = 100;
const column = (value) => Array.from({ length: ROWS }, (_, i) => value(i));
const finding = (code) => ({ code, severity: "warning", title: code, evidence: "", from: null, to: null, gpus: [] });

describe("a comparison", () => {
  let daemon, browser, job;

  before(async () => {
    [daemon, browser] = await Promise.all([startDaemon("1x16GiB"), startBrowser()]);
    const run = await daemon.start("train.py", 1, training(50));
    await run.moreRows(3);
    job = { ...(await run.stop()), state: "succeeded", outcome: "exit 0", findings: [] };
  });
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  /** Job `first` beside `rerun`, which began an hour later. `gpu` alters its GPUs, and `columns` are those of each. */
  function compare(first, rerun, check) {
    const routes = Object.entries({ first, rerun }).flatMap(([id, { gpu, columns = [{}], ...changes }], place) => {
      const start = Date.parse(job.start) / 1000 + place * 3600;
      const gpus = columns.map((_, index) => ({ ...job.gpus[0], index, ...gpu }));
      const node = {
        node: job.nodes[0],
        time: column((i) => start + i * 60),
        seconds: column(() => 60),
        columns: {},
        gpus: gpus.map((each, i) => ({ ...each, columns: columns[i] })),
      };
      return [
        [`**/jobs/${id}`, answer({ ...job, id, start: new Date(start * 1000).toISOString(), gpus, ...changes })],
        [`**/jobs/${id}/series`, answer({ expired: false, step_seconds: 60, nodes: [node], phases: [] })],
      ];
    });
    return visit(browser, `${daemon.url}job/rerun?vs=first`, { routes }, check);
  }

  const slow = { findings: [finding("cpu-bound"), finding("memory-overallocated")] };
  const remarks = (page) => page.locator(".side:first-child .remark");

  for (const [doubt, rerun, ramIsJudged] of [
    ["had a fraction of a GPU", { gpu: { fraction: true } }, true],
    ["has no reading of GPU load", { gpu: { mean_utilization_percent: null } }, true],
    ["has only figures for the whole GPU", { gpu: { card_figures: true } }, true],
    ["hardly used its GPUs", { findings: [{ ...finding("gpu-unused"), gpus: [0] }] }, true],
    ["shared a GPU with a process without a booking", { findings: [finding("gpu-contended")] }, true],
    ["had no GPU", { gpus: [] }, true],
    ["did not succeed", { state: "failed", outcome: "exit 1", findings: [finding("failed")] }, false],
    ["has too few samples to judge", { findings: [finding("too-short")] }, false],
    ["was measured on only some of its nodes", { node_count: 2 }, false],
  ]) {
    it(`calls no finding gone that a rerun which ${doubt} could not have shown`, () => {
      const unknown = `cannot tell for rerun, which ${doubt}`;
      return compare(slow, rerun, (page) =>
        expectTexts(remarks(page), [unknown, ramIsJudged ? "gone in rerun" : unknown]),
      );
    });
  }

  it("calls a failure gone only once the rerun has succeeded", async () => {
    const crashed = { state: "failed", findings: [finding("failed")] };
    for (const [state, remark] of [
      ["running", "cannot tell for rerun, which is still running"],
      ["ended", "cannot tell for rerun, which has no known outcome"],
      ["succeeded", "gone in rerun"],
    ]) {
      await compare(crashed, { state }, (page) => expectTexts(remarks(page), [remark]));
    }
  });

  it("says that nothing was found only of a job that was judged", () =>
    compare({}, { gpu: { fraction: true } }, (page) =>
      expectTexts(page.locator(".no-findings"), [
        "No findings.",
        "Not every check could be made, because this job had a fraction of a GPU.",
      ]),
    ));

  it("says which figures are sums over GPUs, and which are the whole GPU's", () => {
    const gpu = { mean_power_watts: 200, mean_utilization_percent: 50 };
    return compare({ gpu: { ...gpu, card_figures: true } }, { gpu, columns: [{}, {}, {}, {}] }, async (page) => {
      const cells = (title) => page.getByRole("row", { name: title }).locator("th, td:not(.change)");
      await expectTexts(cells("Power"), ["Power", "200 W", "800 W sum of 4"]);
      await expectTexts(cells("GPU load"), ["GPU load, mean", "50 % whole GPU", "50 % mean of 4"]);
    });
  });

  it("keeps the peaks of long jobs, on one GPU or several", () => {
    const steady = { gpu_memory_used_bytes: column(() => 9 * GIB) };
    const spiky = {
      ...steady,
      gpu_memory_used_bytes_min: column(() => 8 * GIB),
      gpu_memory_used_bytes_max: column((i) => (i === 37 ? 15 : 9.5) * GIB),
    };
    return compare({ columns: [spiky] }, { columns: [steady, spiky] }, (page) =>
      expectTexts(panel(page, "gpu-memory").locator(".trace :is(b, small)"), [
        "9 GiB",
        "peak 15 GiB",
        "9 GiB",
        "peak 15 GiB",
      ]),
    );
  });
});
