import { chromium } from 'playwright-core';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { findBrowser } from '../../support/programs.js';
import { TOKEN } from '../../support/sender.js';

export const HAS_BROWSER = Boolean(findBrowser());

export const failing = (message, options) => ({
  on: '*',
  handle: () => Promise.reject(new PermanentError(message)),
  ...options,
});

/** What a person at this page can do. */
export function operatorAt(page) {
  const button = (name, within = page) => within.getByRole('button', { name, exact: true }).first();
  return {
    page,
    button,
    press: (name, within) => button(name, within).click(),
    follow: (name) => page.getByRole('link', { name, exact: true }).first().click(),
    shows: (text) => page.getByText(text).first().waitFor(),
    /** The labels of the buttons beside the page's heading. */
    offered: () => page.locator('main > .heading button').allInnerTexts(),
    row: (text) => page.getByRole('row').filter({ hasText: text }),
    async enterToken(token = TOKEN) {
      await page.getByLabel('Token', { exact: true }).fill(token);
      await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
    },
  };
}

/** Runs one browser for the tests of a suite. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findBrowser() });
  });
  afterAll(() => browser.close());

  async function open(baseURL, path, options) {
    const context = await browser.newContext({ baseURL, ...options });
    onTestFinished(() => context.close());
    const page = await context.newPage();
    await page.goto(path);
    return operatorAt(page);
  }

  async function signIn({ adminUrl }, path, { token, ...options } = {}) {
    const operator = await open(adminUrl, path, options);
    await operator.enterToken(token);
    return operator;
  }
  return { open, signIn };
}
