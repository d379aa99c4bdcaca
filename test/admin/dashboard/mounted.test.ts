import { join } from 'node:path';
import express5 from 'express';
import express4 from 'express4';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { examplesOf } from '../../docs/pages.js';
import { recorder, startMock } from '../../support/inbox.js';
import { call, KEYS } from '../../support/sender.js';
import { emptyStorage, tempFolder } from '../../support/storage.js';
import { eventually } from '../../support/wait.js';
import { HAS_BROWSER, useBrowser } from './browser.js';

const actor = async ({ headers }) => /user=(\w+)/.exec(headers.cookie ?? '')?.[1];

const PARSERS = {
  none: () => [],
  usual: (express) => [express.json(), express.urlencoded({ extended: true })],
  text: (express) => [express.text({ type: '*/*' })],
  raw: (express) => [express.raw({ type: '*/*' })],
};

async function createHosted() {
  const save = recorder('app:*');
  const inbox = createInbox({ ...(await emptyStorage()), keys: KEYS, handlers: { save }, logLevel: 'silent' });
  onTestFinished(inbox.stop);
  async function host(express, parsers, path = '/teams/:team/inbox') {
    const app = express().set('query parser', false);
    app.use(
      (_request, response, next) => {
        response.set('access-control-allow-origin', 'https://other.example');
        next();
      },
      ...PARSERS[parsers](express),
    );
    app.use(path, inbox.admin({ actor }));
    app.get('/about', (_request, response) => response.send('the app'));
    return (await startMock(app)).url;
  }
  return { inbox, save, host };
}

test('the mounted API serves only whom the app has signed in, and no other site, behind any body parser', async () => {
  const { inbox, save, host } = await createHosted();
  const root = await host(express5, 'none', '/');
  expect((await fetch(root)).status).toBe(503);
  expect(() => inbox.admin({})).toThrow('inbox.admin({ actor');
  await inbox.start();
  expect(await (await fetch(`${root}/about`)).text()).toBe('the app');

  for (const [version, express] of Object.entries({ 4: express4, 5: express5 })) {
    for (const parsers of Object.keys(PARSERS)) {
      const url = await host(express, parsers);
      const reason = `${version} ${parsers}`;
      const own = { cookie: 'user=ada', 'content-type': 'application/json' };
      const post = (path, body, headers) =>
        call(`${url}/teams/7/inbox/api${path}`, { method: 'POST', body, headers: { ...own, ...headers } });
      const pause = async (headers) => (await post('/handlers/save/pause', JSON.stringify({ reason }), headers)).status;

      expect({
        reason,
        signedOut: await pause({ cookie: '' }),
        asForm: await pause({ 'content-type': 'text/plain' }),
        otherOrigin: await pause({ origin: 'https://other.example' }),
        hiddenOrigin: await pause({ origin: 'null' }),
        sibling: await pause({ 'sec-fetch-site': 'same-site' }),
        own: await pause({ origin: url }),
      }).toEqual({ reason, signedOut: 403, asForm: 415, otherOrigin: 403, hiddenOrigin: 403, sibling: 403, own: 200 });
      await post('/handlers/save/resume', '{}');
      const audit = await call(`${url}/teams/7/inbox/api/audit?action=pause&limit=1`, { headers: own });
      expect(audit.body.items).toMatchObject([{ actor: 'ada', reason }]);
      expect(audit.headers.get('access-control-allow-origin')).toBeNull();

      const emit = (n) => post('/emit', `{"type":"app:n","key":"${reason} ${n}","payload":{"n":${n}}}`);
      expect((await emit('1799027145848')).body.status).toBe('accepted');
      expect((await emit('900000000000000001')).status < 300).toBe(parsers !== 'usual');
    }
  }
  await eventually(() => save.events.length === 14);
  expect(new Set(save.events.map(({ payload }) => payload.n))).toEqual(new Set([1799027145848, '900000000000000001']));
});

test("the manual's example lets in operators and no other user", async () => {
  const { inbox } = await createHosted();
  await inbox.start();
  const { mountAdmin } = await import(join(tempFolder(examplesOf('docs/operate/dashboard.md')), 'admin.ts'));
  const app = express5();
  mountAdmin(app, inbox, ({ query }, { locals }, next) => {
    locals.user = { email: 'ada@example.com', isOperator: query.as === 'operator' };
    next();
  });
  const { url } = await startMock(app);
  expect((await fetch(`${url}/inbox?as=customer`)).status).toBe(403);
  expect(await (await fetch(`${url}/inbox?as=operator`)).text()).toContain('ada@example.com');
});

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { open } = useBrowser();

  test("once the app's session has ended, a button leads to the app's sign-in on another origin", async () => {
    const { inbox } = await createHosted();
    await inbox.start();
    const signInPage = await startMock((_request, response) => response.end('Who are you?'));
    let isSignedIn = true;
    const app = express5().use(
      (_request, response, next) => (isSignedIn ? next() : response.redirect(signInPage.url)),
      inbox.admin({ actor: () => 'ada' }),
    );
    const { page, press, button, shows } = await open((await startMock(app)).url, '/');
    await press('Pause');
    await button('Pause save').waitFor();

    isSignedIn = false;
    await press('Pause save');
    await shows('Who are you?');
    expect(page.url()).toBe(`${signInPage.url}/`);
  });

  test('the mounted dashboard stays under its path, acts as the signed-in user and refuses forged forms', async () => {
    const { inbox, host } = await createHosted();
    await inbox.start();
    const { eventId } = await inbox.emit('app:n', {}, { key: 1 });
    for (const [express, parsers] of [
      [express4, 'usual'],
      [express5, 'raw'],
    ]) {
      const url = await host(express, parsers);
      const base = '/teams/7/inbox';
      const { page, press, follow, shows, row } = await open(url, base);
      await shows('You have no access to this inbox.');
      expect(await page.locator('main').innerText()).not.toMatch(/not signed in/i);
      await page.context().addCookies([{ name: 'user', value: 'ada', url }]);

      for (const path of ['', '/events', `/events/${eventId}`, '/jobs', `/find?text=${eventId}`]) {
        expect((await page.goto(base + path)).status()).toBe(200);
        const addresses = await page
          .locator('[href], [src], [action]')
          .evaluateAll((all) => all.map((each) => each.href ?? each.src ?? each.action));
        expect(addresses.filter((address) => !address.startsWith(url + base))).toEqual([]);
      }
      const forged = await page.request.post(`${base}/actions/pause?handler=save`, { form: { reason: 'forged' } });
      expect(forged.status()).toBe(403);

      await follow('Overview');
      await press('Pause');
      await press('Pause save');
      await shows('Paused save');
      await press('Resume');
      await press('Resume save');
      await follow('Audit');
      expect(await row('resumed save').first().innerText()).toContain('ada');
    }
  });
});
