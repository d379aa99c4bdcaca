import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { defineSource, hexSignature, PermanentError } from 'webhook-inbox';
import * as z from 'zod';
import { gate, recorder, startInbox } from '../../support/inbox.js';
import { startProxy } from '../../support/net.js';
import { KEYS, portalBody } from '../../support/sender.js';
import { emptyStorage, ON_POSTGRES } from '../../support/storage.js';
import { eventually } from '../../support/wait.js';
import { failing, HAS_BROWSER, useBrowser } from './browser.js';

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  async function clickTwice(page, button, between) {
    await button.click({ trial: true });
    const { x, y, width, height } = await button.boundingBox();
    await page.mouse.click(x + width / 2, y + height / 2);
    await between();
    await page.mouse.click(x + width / 2, y + height / 2);
  }

  /** As on a slow network: the service has done the first submit, but its answer has not reached the page. */
  async function submitTwice(page, button) {
    const served = gate();
    await page.route('**/actions/*', (route) => route.fetch({ maxRedirects: 0 }).then(served.open), { times: 1 });
    await clickTwice(page, button, () => served.opened);
  }

  test('an operator finds a document, reads why it failed, downloads it and replays it, all on record', async () => {
    let broken = true;
    const handle = () => broken && Promise.reject(new PermanentError('no such vendor'));
    const inbox = await startInbox({ handlers: { invoices: { on: '*', handle } } });
    const body = portalBody({ _id: 'bill-17', account: 0 }).replace('"account":0', '"account":12345678901234567890');
    await inbox.post('portal', body);
    await Promise.all([inbox.send(), inbox.send()]);
    await inbox.settled();
    broken = false;
    const { page, press, follow, shows, row } = await signIn(inbox, '/');

    await page.getByLabel('Document id or file name').fill('bill-17');
    await press('Find');
    await page.locator('.timeline a.id').first().click();
    await shows('no such vendor');
    await shows('"account": 12345678901234567890');
    const [download] = await Promise.all([page.waitForEvent('download'), follow('Download raw bytes')]);
    expect(readFileSync(await download.path(), 'utf8')).toBe(body);
    await press('Replay');
    await page.getByLabel('Reason').fill('vendor added');
    await press('Replay 1 dead job');
    await shows('Replayed 1 dead job.');

    await follow('Dead jobs');
    await press('Replay');
    await shows('invoices: 2 jobs');
    await shows('2 failed with PermanentError');
    await press('Replay 2 dead jobs');
    await shows('No job is dead');
    expect((await inbox.settled()).map(({ state }) => state)).toEqual(['done', 'done', 'done']);

    await follow('Audit');
    expect(await row('vendor added').innerText()).toMatch(/admin\s+replayed 1 dead job of invoices/);
  });

  test('a double click on a slow network replays each job once, and says how many', async () => {
    const handler = recorder();
    const inbox = await startInbox({ handlers: { handler } });
    await Promise.all(Array.from({ length: 5 }, () => inbox.send()));
    await inbox.settled();
    const { page, press, button, shows } = await signIn(inbox, '/jobs?handler=handler&state=done');
    await press('Replay all');
    await button('Replay 5 done jobs').waitFor();
    const address = page.url();
    const form = await page.locator('form.dialog').evaluate((each) => Object.fromEntries(new FormData(each)));

    await submitTwice(page, button('Replay 5 done jobs'));
    await shows('Replayed 5 done jobs.');
    await inbox.settled();
    await Promise.all([page.request.post(address, { form }), page.request.post(address, { form })]);

    await inbox.settled();
    expect(handler.events).toHaveLength(10);
    expect(await inbox.api.items('/audit')).toMatchObject([{ action: 'replay', count: 5 }]);
  });

  test('a double click on Pause changes no other handler, a notice moves nothing, and the keyboard is enough', async () => {
    const inbox = await startInbox({ handlers: { pay: recorder(), save: recorder() } });
    await inbox.api('/handlers/pay/pause', {});
    const { page, press, button, follow, shows, row } = await signIn(inbox, '/');
    const paused = async () => (await inbox.api('/status')).body.handlers.map((handler) => handler.paused);

    await clickTwice(page, button('Pause', row('save')), () => button('Pause save').waitFor());
    await press('Pause save');
    await shows('Paused save');
    const place = await button('Resume', row('save')).boundingBox();
    await Promise.all([page.waitForEvent('load'), follow('Refresh')]);
    expect(await button('Resume', row('save')).boundingBox()).toEqual(place);
    expect(await paused()).toEqual([true, true]);

    for (let tabs = 0; tabs < 40 && (await page.evaluate('document.activeElement.textContent')) !== 'Resume'; tabs++)
      await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await page.locator('.dialog :focus').waitFor();
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await shows('Resumed pay');
    expect(await paused()).toEqual([false, true]);
  });

  test('a waiting job can be run now, cancelled and replayed, and only buttons that can succeed are offered', async () => {
    let attempts = 0;
    const handle = () => Promise.reject(new Error(`down ${++attempts}`));
    const slow = { on: '*', handle, retryDelayMs: () => 14_400_000 };
    const inbox = await startInbox({
      handlers: { slow, pay: recorder('*', { replayable: false }), save: failing('bad') },
    });
    await inbox.send();
    const [{ id: eventId }] = await inbox.api.items('/events?source=portal');
    const failed = (times) =>
      eventually(async () => (await inbox.api(`/events/${eventId}`)).body.attempts.length === times + 2);
    await failed(1);
    const { page, press, shows } = await signIn(inbox, `/events/${eventId}`);
    const offered = () =>
      page
        .locator('.job')
        .evaluateAll((jobs) => jobs.map((job) => [...job.querySelectorAll('button')].map((each) => each.textContent)));
    expect(await offered()).toEqual([[], ['Replay', 'Dismiss'], ['Retry now', 'Cancel']]);

    await press('Retry now');
    await press('Retry 1 waiting job');
    await failed(2);
    await press('Cancel');
    await press('Cancel 1 unfinished job');
    await shows('Cancelled 1 unfinished job.');

    await inbox.api('/handlers/save/pause', {});
    await press('Replay');
    await shows('will only wait: the handler is paused');
    await page.goBack();
    await press('Erase');
    await shows('unfinished or dead job of save');
    await page.getByLabel('Force it').check();
    await press('Erase 1 stored body');
    await shows('The body is no longer stored');
    expect((await offered()).flat()).toEqual([]);
  });

  test('a conflict needs force for a payment handler, and one that nobody wants can be put away', async () => {
    const pay = recorder('*', { replayable: false });
    const inbox = await startInbox({ handlers: { pay } });
    for (const amount of [10, 99, 77]) await inbox.send({ eventId: 'same', amount });
    const { page, press, shows } = await signIn(inbox, '/held');

    await page.locator('td a[href^="/held/"]').first().click();
    await press('Dismiss');
    await press('Dismiss 1 held delivery');
    await shows('Dismissed 1 held delivery.');

    await page.goto('/held');
    await page.locator('td a[href^="/held/"]').click();
    await press('Release as a new event');
    await shows('this would run pay again');
    await page.getByLabel('Force it').check();
    await press('Release 1 held delivery');
    await shows('Released as event');
    await inbox.settled();
    expect(pay.events.map(({ payload }) => payload.amount).sort()).toEqual([10, 99]);

    await page.goto('/events');
    await press('Export');
    const [download] = await Promise.all([page.waitForEvent('download'), press(/^Export \d+ events$/)]);
    expect(readFileSync(await download.path(), 'utf8')).toContain('portal');
  });

  test('neither a second click nor a second operator releases a conflict that nobody has seen', async () => {
    let fixed = false;
    const erp = defineSource({
      signature: hexSignature('x-signature'),
      secretEnv: 'ERP_SECRET',
      envelope: z.object({ id: z.string(), total: z.number() }).refine(({ total }) => fixed || total > 0),
      typeOf: () => 'invoice',
      dedupeKey: ({ id }) => id,
      events: {},
    });
    const post = recorder();
    const inbox = await startInbox({ sources: { erp }, keys: { erp: KEYS.portal }, handlers: { post } });
    for (const total of [-1, 5]) await inbox.post('erp', JSON.stringify({ id: 'same', total }));
    const [{ id }] = await inbox.api.items('/held');
    const [first, second, third] = await Promise.all([1, 2, 3].map(() => signIn(inbox, `/held/${id}`)));
    const warning = ({ page }) => page.locator('.notice[data-tone=warn], .left').innerText();

    await first.press('Release');
    expect(await warning(first)).toContain('still not valid');
    await first.follow('Go back');
    fixed = true;
    await first.press('Release');
    await second.press('Release');
    await second.button('Mark the conflicts').waitFor();
    await submitTwice(first.page, first.button('Mark the conflicts'));
    await first.shows('Released 0 held deliveries');
    expect(await warning(first)).toContain('It stays held, as a conflict');
    await second.press('Mark the conflicts');
    expect(await warning(second)).toContain('changed since you looked');
    await third.press('Release');
    expect(await warning(third)).toContain('There is nothing to release');

    await inbox.settled();
    expect(post.events).toHaveLength(1);
  });

  test('a replay that is cut short says how far it got, and goes on without repeating a job', async () => {
    const rows = recorder();
    const inbox = await startInbox({ handlers: { rows } });
    for (let sent = 0; sent < 1_010; sent += 101) await Promise.all(Array.from({ length: 101 }, () => inbox.send()));
    await inbox.settled(60_000);
    await inbox.sql(`alter table webhook_inbox.audit_steps add constraint only_first check (step = '')`);
    const { press, shows } = await signIn(inbox, '/jobs?handler=rows&state=done');

    await press('Replay all');
    await press('Replay 1,010 done jobs');
    await shows('Before that, 1,000 had been done');
    await inbox.settled(60_000);
    await inbox.sql('alter table webhook_inbox.audit_steps drop constraint only_first');
    await press('Go on from where it stopped');
    await shows('Replayed 1,010 done jobs.');
    await inbox.settled();
    expect(rows.events).toHaveLength(2_020);
  });

  test.runIf(ON_POSTGRES)('with the database frozen, an action says so, and that nothing was changed', async () => {
    const proxy = await startProxy((await emptyStorage()).databaseUrl);
    const inbox = await startInbox({ storage: { databaseUrl: proxy.url }, handlers: { save: recorder() } });
    onTestFinished(proxy.close);
    const { page, press, button, shows } = await signIn(inbox, '/');
    await press('Pause');
    await button('Pause save').waitFor();

    proxy.silent = true;
    await press('Pause save');
    await page.getByRole('heading', { name: 'The database cannot be reached' }).waitFor();
    await shows('This try changed nothing.');
  });
});
