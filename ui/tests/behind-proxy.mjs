// One user's walk through a private view behind nginx. tests/e2e/test_private_view.py sets those up, and runs this.
import assert from "node:assert/strict";
import { expectTexts, paint, startBrowser, visit } from "./support/browser.mjs";

const [url, username, password] = process.argv.slice(2);
const options = { httpCredentials: { username, password }, ignoreHTTPSErrors: true, failingRequests: true };

async function walk(page, requests) {
  // The timeline goes by the view's clock.
  await page.clock.setSystemTime(Date.now() + 3 * 86_400_000);
  await page.reload();
  await expectTexts(page.locator("td[data-column=user]"), [username, username, username]);
  await expectTexts(page.locator("tr:last-child td[data-column=node]"), ["g1 +1"]);
  const widths = await page.locator("a.bar").evaluateAll((bars) => bars.map((bar) => parseFloat(bar.style.width)));
  assert.deepEqual(widths.map(Math.round), [8, 8, 8], "ten minutes each, of two hours");

  await page.locator("button.node", { hasText: "g2" }).click();
  await expectTexts(page.locator("#gpus-title"), ["GPUs of g2"]);

  await page.getByRole("link", { name: "10 train", exact: true }).click();
  await expectTexts(
    page.locator("tbody th"),
    ["g1:0", "g1:1", "g2:0", "g2:1"].map((gpu) => `GPU ${gpu} simulated`),
  );
  assert.ok((await paint(page, "gpu-load")).line > 0);

  await page.getByRole("link", { name: "Waste" }).click();
  await page.getByRole("link", { name: username }).first().waitFor();
  assert.doesNotMatch(await page.locator("main").innerText(), /secret/);

  await page.goto(`${url}/job/41`);
  await expectTexts(page.locator(".notice strong"), ["Not found"]);
  await page.getByRole("link", { name: "All jobs" }).click();
  await expectTexts(page.locator("h1"), ["Cluster"]);
  assert.deepEqual(
    requests.map(String).filter((asked) => !asked.startsWith(url)),
    [],
  );
}

const browser = await startBrowser();
await visit(browser, url, options, walk).finally(() => browser.close());
