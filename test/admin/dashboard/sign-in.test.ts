import { describe, expect, test } from 'vitest';
import { recorder, startInbox } from '../../support/inbox.js';
import { TOKEN } from '../../support/sender.js';
import { ON_POSTGRES } from '../../support/storage.js';
import { HAS_BROWSER, operatorAt, useBrowser } from './browser.js';

const submit = ({ adminUrl }, path, fields, cookie = '') =>
  fetch(adminUrl + path, {
    method: 'POST',
    body: new URLSearchParams(fields),
    headers: { cookie },
    redirect: 'manual',
  });
const cookieFrom = (response) => response.headers.getSetCookie()[0].split(';')[0];
const statusOf = async ({ adminUrl }, path, cookie = '') =>
  (await fetch(adminUrl + path, { headers: { cookie } })).status;

test('pages need a session, forms need its CSRF token, and sign-in leads nowhere else', async () => {
  const inbox = await startInbox({ handlers: { handler: recorder() } });
  for (const path of ['/', '/events', '/audit', '/find?text=a', '/events/1/body', '/actions/pause?handler=handler'])
    expect([path, await statusOf(inbox, path)]).toEqual([path, 401]);
  expect((await submit(inbox, '/sign-in', { token: 'wrong' })).status).toBe(401);

  const signedIn = await submit(inbox, '/sign-in', { token: `${TOKEN}\n`, next: '//elsewhere.example' });
  const [setCookie] = signedIn.headers.getSetCookie();
  const cookie = cookieFrom(signedIn);
  expect(signedIn.headers.get('location')).toBe('/');
  expect(setCookie).toContain('HttpOnly');
  expect(setCookie).not.toContain(TOKEN);
  expect(signedIn.headers.get('content-security-policy')).toContain("default-src 'none'");
  expect(await statusOf(inbox, '/', `${cookie}0`)).toBe(401);
  expect((await submit(inbox, '/actions/pause?handler=handler', { csrf: 'guess' }, cookie)).status).toBe(403);
  expect(await statusOf(inbox, '/actions/pause?handler=handler', cookie)).toBe(200);
  expect(await statusOf(inbox, '/api/status', cookie)).toBe(401);
  expect((await inbox.api('/status')).body.handlers).toMatchObject([{ paused: false }]);
});

test('signing out ends the session on every replica, and a new token ends them all', async () => {
  const inbox = await startInbox();
  const replica = ON_POSTGRES ? await startInbox({ storage: inbox.storage }) : inbox;
  await inbox.send();
  const path = `/events/${(await inbox.api.items('/events'))[0].id}/body`;
  const cookie = cookieFrom(await submit(inbox, '/sign-in', { token: TOKEN }));
  const other = cookieFrom(await submit(inbox, '/sign-in', { token: TOKEN }));
  expect(await statusOf(replica, path, cookie)).toBe(200);

  const [, csrf] = /name="csrf" value="(.+?)"/.exec(
    await (await fetch(inbox.adminUrl, { headers: { cookie } })).text(),
  );
  await submit(inbox, '/sign-out', { csrf }, cookie);
  expect(await statusOf(replica, path, cookie)).toBe(401);
  expect(await statusOf(replica, path, other)).toBe(200);

  await inbox.stop();
  expect(await statusOf(await startInbox({ storage: inbox.storage, adminToken: `new-${TOKEN}` }), path, other)).toBe(
    401,
  );
});

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { open, signIn } = useBrowser();

  test('after a wrong token or a sign-in that has expired, the operator gets to the page that was meant', async () => {
    const token = `ada-${TOKEN}`;
    const inbox = await startInbox({ handlers: { save: recorder() }, adminTokens: { ADMIN_TOKEN_ADA: token } });
    const { page, enterToken, press, button, shows } = await open(inbox.adminUrl, '/held?source=portal');
    await enterToken('wrong');
    await shows('This service has no such token.');
    await enterToken(token);
    expect(page.url()).toBe(`${inbox.adminUrl}/held?source=portal`);
    await press('Sign out');
    await enterToken('wrong');
    await page.goto(page.url());
    await enterToken(token);

    await press('Pause');
    await button('Pause save').waitFor();
    await inbox.sql('update webhook_inbox.dashboard_sessions set expires_at = now()');
    await press('Pause save');
    await shows('Your sign-in had ended, so this try changed nothing.');
    await enterToken(token);
    expect(await inbox.api.items('/audit')).toEqual([]);
    await press('Pause save');
    await shows('Paused save');
    expect(await inbox.api.items('/audit')).toMatchObject([{ actor: 'ada', action: 'pause' }]);
  });

  test('signing out works from a tab of an earlier session, but not without its form', async () => {
    const inbox = await startInbox();
    const older = await signIn(inbox, '/');
    const newer = operatorAt(await older.page.context().newPage());
    await inbox.sql('delete from webhook_inbox.dashboard_sessions');
    await newer.page.goto('/');
    await newer.enterToken();
    expect((await newer.page.request.post('/sign-out', { form: { csrf: 'guess' } })).status()).toBe(403);

    await Promise.all([older.page.waitForEvent('load'), older.press('Sign out')]);
    expect((await newer.page.reload()).status()).toBe(401);
  });

  test('two inboxes on one host do not sign each other in or out, even with one token', async () => {
    const [one, two] = [await startInbox(), await startInbox()];
    const { page, enterToken, press, button } = await signIn(one, '/');
    expect((await page.goto(two.adminUrl)).status()).toBe(401);
    await enterToken();
    expect((await page.goto(one.adminUrl)).status()).toBe(200);
    await press('Sign out');
    await button('Sign in').waitFor();
    expect((await page.goto(two.adminUrl)).status()).toBe(200);
  });
});
