import { readFileSync } from 'node:fs';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { indentJson } from '../../src/admin/format.js';
import { recorder, startInbox } from '../support/inbox.js';
import { findBrowser } from '../support/programs.js';
import { portalBody, TOKEN } from '../support/sender.js';

const MARKUP = '"><img src=x onerror=alert(1)><script>alert(2)</script>';
const SECTIONS = ['/', '/events', '/jobs', '/dead', '/held', '/groups'];

test('pages need a session, forms need its CSRF token, and sign-in leads nowhere else', async () => {
  const { adminUrl, api } = await startInbox({ handlers: { handler: recorder() } });
  const submit = (path, fields, cookie = '') =>
    fetch(adminUrl + path, {
      method: 'POST',
      body: new URLSearchParams(fields),
      headers: { cookie },
      redirect: 'manual',
    });
  for (const path of [...SECTIONS, '/events/1/body']) expect((await fetch(adminUrl + path)).status).toBe(401);
  expect((await submit('/sign-in', { token: 'wrong' })).status).toBe(401);

  const signedIn = await submit('/sign-in', { token: `${TOKEN}\n`, next: '//elsewhere.example' });
  const [setCookie] = signedIn.headers.getSetCookie();
  const cookie = setCookie.split(';')[0];
  expect(signedIn.headers.get('location')).toBe('/');
  expect(setCookie).toContain('HttpOnly');
  expect(setCookie).not.toContain(TOKEN);
  expect(signedIn.headers.get('content-security-policy')).toContain("default-src 'none'");
  expect((await fetch(adminUrl, { headers: { cookie: `${cookie}0` } })).status).toBe(401);
  expect((await submit('/pause', { handler: 'handler', csrf: 'guess' }, cookie)).status).toBe(403);
  expect((await fetch(`${adminUrl}/api/status`, { headers: { cookie } })).status).toBe(401);
  expect((await api('/status')).body.handlers).toMatchObject([{ paused: false }]);
});

test('formatting changes only the white space of JSON, and stays small for any depth', () => {
  const value = { a: [1, { b: 'x, "y": [z]\\' }, [], {}], c: null };
  expect(indentJson(JSON.stringify(value, null, '\t'))).toBe(JSON.stringify(value, null, 2));
  expect(indentJson('['.repeat(50_000)).length).toBeLessThan(50_000 * 60);
});

describe.runIf(findBrowser())('in a browser', () => {
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findBrowser() });
  });
  afterAll(() => browser.close());

  async function signIn(inbox, path, options = {}) {
    const page = await browser.newPage({ baseURL: inbox.adminUrl, ...options });
    onTestFinished(() => page.close());
    await page.goto(path);
    await page.getByLabel('Admin token').fill(TOKEN);
    await page.keyboard.press('Enter');
    await page.getByRole('navigation', { name: 'Sections' }).waitFor();
    return {
      page,
      press: (name) => page.getByRole('button', { name, exact: true }).first().click(),
      shows: (text) => page.getByText(text).first().waitFor(),
    };
  }

  test('an operator finds a document, reads why it failed, downloads it and replays it', async () => {
    let broken = true;
    const handle = () => broken && Promise.reject(new PermanentError('no such vendor'));
    const inbox = await startInbox({ handlers: { invoices: { on: '*', handle } } });
    const body = portalBody({ file: 'bill-17.pdf', account: 0 }).replace(
      '"account":0',
      '"account":12345678901234567890',
    );
    await inbox.post('portal', body);
    await Promise.all([inbox.send(), inbox.send()]);
    await inbox.settled();
    broken = false;
    const { page, press, shows } = await signIn(inbox, '/');

    await page.getByLabel('Document id or file name').fill('bill-17.pdf');
    await press('Find');
    await page.locator('td a.id').click();
    await shows('no such vendor');
    await shows('"account": 12345678901234567890');
    const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Download raw bytes').click()]);
    expect(readFileSync(await download.path(), 'utf8')).toBe(body);
    await press('Replay');
    await shows('Replaying 1 job.');

    await page.getByRole('link', { name: 'Dead jobs' }).click();
    await press('Replay these');
    await press('Replay 2 dead jobs');
    await shows('No job is dead');
    expect((await inbox.settled()).map(({ state }) => state)).toEqual(['done', 'done', 'done']);
  });

  test('a conflict stands beside its original and can be released, and a handler paused by keyboard', async () => {
    const inbox = await startInbox({ handlers: { pay: recorder('*', { replayable: false }) } });
    for (const amount of [10, 99]) await inbox.send({ eventId: 'same', amount });
    const { page, press, shows } = await signIn(inbox, '/held');

    await page.locator('td a[href^="/held/"]').click();
    await shows('Held copy');
    expect(await page.locator('td').allTextContents()).toEqual(['$.amount', '10', '99']);
    await press('Release as a new event');
    await press('Force the release');
    await shows('Released as event');

    await page.goto('/');
    for (let tabs = 0; tabs < 30 && (await page.evaluate('document.activeElement.textContent')) !== 'Pause'; tabs++)
      await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await shows('Paused pay');
    await press('Resume');
    await shows('Resumed pay');
  });

  test("on every page a sender's text stays text, nothing comes from outside, and a phone does not scroll sideways", async () => {
    const inbox = await startInbox({
      handlers: { failing: { on: '*', handle: () => Promise.reject(new PermanentError(MARKUP)) } },
    });
    const fields = {
      eventId: MARKUP,
      webhookType: MARKUP,
      extractionGroupId: MARKUP,
      extractionGroupIndex: 0,
      extractionGroupTotal: 2,
    };
    await inbox.send(fields);
    await inbox.send({ ...fields, more: 'x'.repeat(500) });
    await inbox.post('portal', MARKUP);
    const [{ eventId }] = await inbox.settled();
    const held = (await inbox.api.items('/held')).map(({ id }) => `/held/${id}`);
    const [{ key }] = await inbox.api.items('/groups');
    const { page } = await signIn(inbox, '/', { viewport: { width: 360, height: 700 }, colorScheme: 'dark' });
    const surprises = [];
    page.on('console', (message) => surprises.push(message.text()));
    page.on('request', (request) => request.url().startsWith(inbox.adminUrl) || surprises.push(request.url()));

    for (const path of [
      ...SECTIONS,
      ...held,
      `/events/${eventId}`,
      `/groups/${key}`,
      `/events?containing=${encodeURIComponent(MARKUP)}`,
    ]) {
      expect([path, (await page.goto(path)).status()]).toEqual([path, 200]);
      expect(await page.locator('main img, script').count()).toBe(0);
      expect([path, await page.evaluate('document.documentElement.scrollWidth')]).toEqual([path, 360]);
    }
    expect(await page.locator('main').innerText()).toContain(MARKUP);
    expect(surprises).toEqual([]);
  });

  test('every empty page says what to do next', async () => {
    const { page } = await signIn(await startInbox(), '/');
    for (const path of SECTIONS) {
      await page.goto(path);
      expect(await page.locator('.empty :is(code, a)').count()).toBeGreaterThan(0);
    }
  });
});
