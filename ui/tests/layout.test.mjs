// What must fit the screen, and what must stay in sight.
import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { expectTexts, overflowsSideways, panel, PHONE, startBrowser, visit } from "./support/browser.mjs";
import { crowdedRoutes, NODES } from "./support/crowded.mjs";
import { eventually, startDaemon, workload } from "./support/daemon.mjs";

let daemon, browser, slow, other;

before(async () => {
  [daemon, browser] = await Promise.all([startDaemon("3x16GiB"), startBrowser()]);
  const flags = "--gpu-memory 8GiB --seconds 9 --start-up 3 --gpu-load 30 --pcie-to-gpu 8GB";
  const runs = [await daemon.start("a.py", 2, workload(flags)), await daemon.start("b.py", 1, workload(flags))];
  [slow, other] = await Promise.all(runs.map((run) => run.ended()));
});
after(() => Promise.all([browser?.close(), daemon?.stop()]));

/** Whether the element is on the screen, with nothing over its top edge. */
const isInSight = (locator) =>
  locator.evaluate((element) => {
    const { x, y, width } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + 2));
  });

describe("the charts' toolbar", () => {
  for (const width of [320, 390, 768, 900, 1280]) {
    it(`covers neither the phases nor the chart in focus, at ${width} px`, async () => {
      const device = { ...(width < 800 && PHONE), viewport: { width, height: 720 } };
      for (const query of ["", `?vs=${other.id}`]) {
        await visit(browser, `${daemon.url}job/${slow.id}${query}`, device, async (page) => {
          await page
            .locator(query ? ".side .finding h3 button" : ".finding h3 button")
            .first()
            .click();
          await page.locator(".chosen").waitFor();
          await eventually("the top of the charts to be in sight", async () => {
            const [pinned, first] = await Promise.all(
              [".pinned", ".panel >> nth=0"].map((part) => page.locator(part).boundingBox()),
            );
            return pinned.y < 20 && first.y >= pinned.y + pinned.height - 1;
          });
          for (const id of ["power", "gpu-load", "ram", "cpu"]) {
            const area = panel(page, id).locator(".area");
            await area.evaluate((element) => element.scrollIntoView());
            await eventually(`${id} to be in sight`, () => isInSight(area));
            for (const strip of await page.locator(".strip").all()) assert.ok(await isInSight(strip), id);
          }
          assert.ok(await page.locator(".pinned").evaluate((element) => element.scrollWidth <= element.clientWidth));
          assert.ok((await page.locator(".pinned").boundingBox()).height < 720 / 3);
          await page.getByRole("button", { name: "How to read Phases" }).click();
          await eventually("the guide to be in sight", () => isInSight(page.locator(".guide")));
        });
      }
    });
  }

  it("scrolls away on a phone that lies on its side", () =>
    visit(browser, `${daemon.url}job/${slow.id}`, { ...PHONE, viewport: { width: 844, height: 390 } }, async (page) => {
      await panel(page, "power").evaluate((element) => element.scrollIntoView());
      assert.equal(await isInSight(page.locator(".toolbar")), false);
    }));
});

describe("a cluster view with long names", () => {
  let routes;
  const open = (path, check, device = {}) => visit(browser, daemon.url + path, { routes, ...device }, check);
  /** A window of 1280 px, less its scroll bar. */
  const LAPTOP = { viewport: { width: 1265, height: 800 } };
  const scrolling = (page) =>
    page
      .locator(".scroller")
      .evaluateAll((all) => all.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.innerText.slice(0, 40)));

  before(async () => {
    routes = await crowdedRoutes(daemon, slow);
  });

  for (const [name, path, last] of [
    ["the overview", `?node=${NODES[0]}&sort=gpu-memory`, ".jobs"],
    ["the waste page", "waste", "#worst table"],
    ["a job's nodes", "job/48213907", ".gpu-table"],
    ["a node's GPUs", `job/48213907?node=${NODES[0]}`, ".gpu-table"],
    ["a comparison", `job/e17?cluster=${NODES[0]}&vs=e17&vs_cluster=${NODES[1]}`, ".differences"],
  ]) {
    it(`fits the tables of ${name} into 1280 px, and the page into a phone`, async () => {
      const fitsLaptop = async (page) => {
        await page.locator(last).waitFor();
        assert.deepEqual(await scrolling(page), []);
      };
      const fitsPhone = async (page) => {
        await page.locator(last).waitFor();
        assert.equal(await overflowsSideways(page), false);
      };
      await open(path, fitsLaptop, LAPTOP);
      await open(path, fitsPhone, PHONE);
    });
  }

  it("does not round a job's 1,024 cores", () =>
    open("", (page) => expectTexts(page.locator('td[data-column="cpu"]').first(), ["98.7 of 1,024"])));

  it("names the node, even if all listed jobs ran on one", () =>
    open("?user=svc_mlplatform_batch", async (page) => {
      const job = { ...slow, nodes: [NODES[1]] };
      await page.route(/\/api\/v1\/jobs\?/, (route) => route.fulfill({ json: { jobs: [job], next: null } }));
      await page.reload();
      await expectTexts(page.locator('td[data-column="node"]'), [NODES[1]]);
    }));

  it("tells apart the e17 of two nodes, on the waste page and in a comparison", () =>
    open("waste", async (page) => {
      const places = NODES.map((node) => `on ${node}`);
      for (const table of ["#worst", "#idle-now"]) await expectTexts(page.locator(`${table} a + .muted`), places);
      await page.locator("#worst a", { hasText: "e17" }).first().click();
      await page.getByRole("button", { name: "Compare" }).click();
      await page.locator(".candidate", { hasText: "e17" }).getByText(NODES[1]).click();
      await expectTexts(page.locator(".side-head .run-name"), [`e17 on ${NODES[1]}`, `e17 on ${NODES[0]}`]);
    }));
});
