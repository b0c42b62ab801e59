// The daemon puts code between backticks in any of its messages. Each answer is a real one, altered on its way.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { answer, expectTexts, startBrowser, visit } from "./support/browser.mjs";
import { startDaemon, training } from "./support/daemon.mjs";

const message = (name) => `see \`${name}\` for more`;

/** The texts, tooltips and labels of the page that have a backtick. */
const withBackticks = (page) =>
  page.evaluate(() => {
    const elements = [...document.querySelectorAll("#app *")];
    const texts = elements.flatMap((element) => [
      ...[...element.childNodes].filter((node) => node instanceof Text).map((node) => node.data),
      ...[...element.attributes].map(({ value }) => value),
    ]);
    return [document.title, ...texts].filter((text) => text.includes("`"));
  });

async function expectAsCode(page, names) {
  for (const name of names) await page.locator(`code:text-is("${name}")`).first().waitFor();
  assert.deepEqual(await withBackticks(page), []);
}

describe("code in the daemon's messages", () => {
  let daemon, browser, job, routes;
  const open = (path, check, more = []) =>
    visit(browser, daemon.url + path, { routes: [...routes, ...more], failingRequests: true }, check);
  const refusal = (text, status) => answer({ error: { code: "not-found", message: text } }, status);

  before(async () => {
    [daemon, browser] = await Promise.all([startDaemon("1x16GiB"), startBrowser()]);
    const run = await daemon.start("train.py", 1, training(20));
    await run.moreRows(5);
    const real = await run.stop();
    const words = Object.fromEntries(["title", "evidence", "advice"].map((field) => [field, message(field)]));
    job = {
      ...real,
      outcome: message("outcome"),
      findings: [{ ...words, code: "cpu-bound", severity: "warning", from: real.start, to: real.end, gpus: [] }],
      events: [
        { time: real.end, kind: "xid", text: message("event") },
        { time: new Date(Date.parse(real.start) + 1000).toISOString(), kind: "xid", text: message("event") },
      ],
      gpus: [{ ...real.gpus[0], mean_utilization_percent: null, not_measured: message("unmeasured") }],
      stacks: { sampled_seconds: 0, unlocked: false, problem: message("stacks") },
    };
    const other = { ...job, id: "e99" };
    const series = await daemon.api(`jobs/${job.id}/series`);
    delete series.nodes[0].gpus[0].columns.gpu_utilization_percent;
    routes = [
      [/\/api\/v1\/jobs\?/, answer({ jobs: [job, other], next: null })],
      [new RegExp(`/api/v1/jobs/${job.id}(\\?|$)`), answer(job)],
      [/\/api\/v1\/jobs\/e99(\?|$)/, answer(other)],
      [/\/series/, answer(series)],
    ];
  });
  after(() => Promise.all([browser?.close(), daemon?.stop()]));

  const OF_A_JOB = ["title", "evidence", "advice", "outcome", "event", "unmeasured", "stacks"];

  it("shows as code on a job's page, in its guides and in a comparison", () =>
    open(`job/${job.id}?finding=cpu-bound`, async (page) => {
      await page.locator(".chosen").waitFor();
      for (const button of await page.locator(".guide-button:visible").all()) await button.press("Enter");
      await page.getByRole("button", { name: "Compare" }).click();
      await page.locator(".candidate").waitFor();
      await expectAsCode(page, OF_A_JOB);
      await page.locator(".candidate").click();
      await page.locator(".comparison").waitFor();
      await expectAsCode(page, OF_A_JOB);
    }));

  it("shows as code in errors", () => {
    const check = async (page) => {
      await page.getByRole("button", { name: "Compare" }).click();
      await expectAsCode(page, ["other", "list"]);
    };
    return open(`job/${job.id}?vs=e98`, check, [
      [/\/jobs\/e98/, refusal(message("other"), 404)],
      [/\/api\/v1\/jobs\?/, refusal(message("list"), 404)],
    ]);
  });

  it("shows as code on a cluster view's overview and waste page", async () => {
    const [machine, nodes, waste] = await Promise.all(["node", "nodes", "waste"].map(daemon.api));
    const warning = { problem: "slow-link", unfit: false, text: message("warning"), remedy: "" };
    const gpus = [{ ...machine.gpus[0], problem: message("problem"), health_problems: [warning] }];
    const causes = [{ code: "cpu-bound", title: message("cause"), jobs: 1, gpu_hours: 1 }];
    const worst = waste.worst_jobs.map((each) => ({ ...each, cause: "cpu-bound" }));
    const check = async (page) => {
      await expectAsCode(page, ["view", "problem", "warning", "outcome", "title"]);
      await page.getByRole("link", { name: "Waste" }).click();
      await expectAsCode(page, ["view", "sacct", "cause"]);
    };
    await open("", check, [
      [/\/nodes$/, answer({ ...nodes, is_view: true, problem: message("view") })],
      [/\/node\?/, answer({ ...machine, gpus })],
      [/\/v1\/waste/, answer({ ...waste, causes, worst_jobs: worst, accounting_problem: message("sacct") })],
    ]);
  });

  it("is not looked for in what a user wrote", async () => {
    const name = "echo `date`";
    const run = await daemon.start(name, 0, ["sleep", "300"]);
    await daemon.command("mark", "--job", run.id, "`lr`");
    await run.moreRows(5);
    await run.stop();
    await visit(browser, daemon.url, { failingRequests: true }, async (page) => {
      await page.locator(".jobs a", { hasText: name }).click();
      await expectTexts(page.locator("h1 bdi, .mark-labels bdi"), [name, "`lr`"]);
      // The daemon quotes the id that it does not know, and then names a command.
      await page.goto(`${daemon.url}job/${encodeURIComponent("a`b")}`);
      await page.getByRole("alert").getByText("'a`b'").waitFor();
      await expectTexts(page.locator(".notice code"), ["gpuyard jobs"]);
    });
  });
});
