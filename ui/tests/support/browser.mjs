import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { eventually } from "./daemon.mjs";

export const PHONE = { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true };

export function startBrowser() {
  const folders = process.env.PATH.split(delimiter);
  const candidates = ["chromium", "chromium-browser"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const executablePath = candidates.find((path) => existsSync(path));
  assert.ok(executablePath, "these tests need chromium on PATH");
  return chromium.launch({ executablePath });
}

/**
 * Opens `url`, runs `check(page, requests)`, and fails on any script error, dialog, console error or request to another
 * origin. `routes` maps patterns to Playwright route handlers; `failingRequests` allows Chromium to log those.
 */
export async function visit(browser, url, options, check) {
  const { routes = [], failingRequests = false, ...device } = options;
  const context = await browser.newContext({ viewport: { width: 1280, height: 1400 }, timezoneId: "UTC", ...device });
  const page = await context.newPage();
  page.setDefaultTimeout(20_000);
  const problems = [];
  const requests = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => {
    problems.push(`dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
  page.on("console", (message) => {
    const allowed = failingRequests && message.text().startsWith("Failed to load resource");
    if (message.type() === "error" && !allowed) problems.push(message.text());
  });
  page.on("request", (request) => requests.push(new URL(request.url())));
  try {
    for (const [pattern, handler] of routes) await page.route(pattern, handler);
    await page.goto(url);
    await check(page, requests);
    assert.deepEqual(problems, []);
    assert.deepEqual(requests.filter(({ origin }) => origin !== new URL(url).origin).map(String), []);
  } finally {
    await context.close();
  }
}

export const answer =
  (json, status = 200) =>
  (route) =>
    route.fulfill({ status, json });

export const param = (page, name) => new URL(page.url()).searchParams.get(name);

export const panel = (page, id) => page.locator(`[data-panel="${id}"]`);

/** Waits until the locator's texts are `expected`, and shows the difference if they never are. */
export async function expectTexts(locator, expected) {
  let texts;
  const settled = async () => {
    texts = (await locator.allTextContents()).map((text) => text.trim());
    return JSON.stringify(texts) === JSON.stringify(expected);
  };
  await eventually("texts", settled).catch(() => assert.deepEqual(texts, expected));
}

/**
 * What is painted in a panel's plotting area between two fractions of its width: the number of yellow pixels, of other
 * solid coloured ones (lines), and the height of the topmost coloured pixel of any strength, from 0 to 1.
 */
export async function paint(page, id, from = 0, to = 1) {
  await panel(page, id).locator("canvas").waitFor();
  // A canvas is in the page before it has been drawn on.
  const isDrawn = (canvas) =>
    canvas.width > 0 && canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
  await eventually(`the drawing of ${id}`, () => panel(page, id).locator("canvas").evaluate(isDrawn));
  return panel(page, id).evaluate(
    (element, [left, right]) => {
      const canvas = element.querySelector("canvas");
      const outer = canvas.getBoundingClientRect();
      const area = element.querySelector(".area").getBoundingClientRect();
      const box = [area.x - outer.x + left * area.width, area.y - outer.y, (right - left) * area.width, area.height];
      const { data, width, height } = canvas.getContext("2d").getImageData(...box.map((n) => n * devicePixelRatio));
      const found = { yellow: 0, line: 0, top: 0 };
      for (let i = 0; i < data.length; i += 4) {
        const [red, green, blue, alpha] = data.subarray(i, i + 4);
        if (alpha < 30 || Math.max(red, green, blue) - Math.min(red, green, blue) < 60) continue;
        found.top ||= 1 - Math.floor(i / 4 / width) / height;
        if (alpha > 200) found[red > 230 && green > 190 && blue < 80 ? "yellow" : "line"]++;
      }
      return found;
    },
    [from, to],
  );
}

/** The screen position of a fraction of a panel's width. */
export async function spot(page, id, fraction) {
  const area = panel(page, id).locator(".area");
  await area.scrollIntoViewIfNeeded();
  const box = await area.boundingBox();
  return { x: box.x + box.width * fraction, y: box.y + box.height / 2 };
}

export async function hover(page, id, fraction) {
  const { x, y } = await spot(page, id, fraction);
  await page.mouse.move(x, y);
}

export const overflowsSideways = (page) => page.evaluate(() => document.documentElement.scrollWidth > screen.width);
