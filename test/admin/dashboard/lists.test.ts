import { describe, expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { recorder, startInbox } from '../../support/inbox.js';
import { eventually } from '../../support/wait.js';
import { sendMany, startErp } from '../seed.js';
import { failing, HAS_BROWSER, useBrowser } from './browser.js';

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  test('every page of a list has the same bulk buttons, in the same order', async () => {
    const down = { on: 'erp:*', handle: () => Promise.reject(new Error('down')), retryDelayMs: () => 3_600_000 };
    const inbox = await startErp(['total'], { handlers: { down } });
    await inbox.send({ id: 'invalid' });
    await inbox.send({ id: 'waits', total: 1 });
    await eventually(async () => (await inbox.api.items('/jobs'))[0].attempts === 1);
    await inbox.api('/handlers/down/pause', {});
    await sendMany(inbox, 50, (n) => ({ id: `due-${n}`, total: 1 }));
    await sendMany(inbox, 50, (n) => ({ id: `due-${n}`, total: 2 }));
    const { page, follow, offered } = await signIn(inbox, '/');

    for (const [path, buttons] of Object.entries({
      '/jobs?state=pending': ['Retry all now', 'Cancel all'],
      '/held': ['Release the valid ones', 'Dismiss all'],
    })) {
      await page.goto(path);
      const first = await offered();
      await Promise.all([page.waitForEvent('load'), follow('Next page')]);
      expect({ first, second: await offered() }).toEqual({ first: buttons, second: buttons });
    }
  });

  test('emptying the last page of dead jobs does not say that no job is dead', async () => {
    const handle = ({ payload }) => Promise.reject(new PermanentError(`no vendor ${payload.n}`));
    const inbox = await startInbox({ handlers: { save: { on: 'portal:*', handle } } });
    await sendMany(inbox, 101, (n) => ({ n }));
    await inbox.settled();
    const { page, press, follow, shows, offered } = await signIn(inbox, '/dead');

    await Promise.all([page.waitForEvent('load'), follow('Next page')]);
    await press('Dismiss');
    await press('Dismiss 1 dead job');
    await shows('Dismissed 1 dead job.');
    expect(await page.locator('.empty strong').innerText()).toBe('There are no more rows');
    expect(await offered()).toEqual(['Replay all', 'Dismiss all']);
    await Promise.all([page.waitForEvent('load'), follow('Previous page')]);
    expect(await page.locator('tbody tr').count()).toBe(100);
  });

  test("rows and confirmations name an emitted event's key, and a row says why its job waits", async () => {
    const handle = (_, { emit }) => emit('app:row', {}, { key: 'invoice-27' });
    const handlers = { split: { on: 'portal:*', handle }, post: failing('no', { on: 'app:*' }) };
    const inbox = await startInbox({ handlers });
    await inbox.send();
    await inbox.settled();
    const { page, press, button, row, shows } = await signIn(inbox, '/');

    for (const path of ['/events', '/dead', '/jobs']) {
      await page.goto(path);
      expect([path, await row('key invoice-27').count()]).toEqual([path, 1]);
    }
    await inbox.api('/handlers/post/pause', {});
    await press('Replay', row('key invoice-27'));
    await button('Replay 1 dead job').waitFor();
    expect(await page.locator('.dialog').innerText()).toMatch(/app:row \d+\s+key invoice-27/);
    await press('Replay 1 dead job');
    await shows('Replayed 1 dead job.');
    await page.goto('/events');
    await shows('post: pending: its handler is paused');

    await inbox.api('/emit', { type: 'app:row', key: 'invoice-27', payload: { changed: true } });
    await page.goto('/held');
    await row('key invoice-27').getByRole('link').first().click();
    await press('Release as a new event');
    await button('Release 1 held delivery').waitFor();
    expect(await page.locator('.dialog').innerText()).toMatch(/Held delivery from app \d+\s+key invoice-27/);
  });

  test('the list of events shows ticks, and tells a timer that was replaced or called off from an erased event', async () => {
    const inbox = await startInbox({ handlers: { often: { cron: '* * * * * *', handle() {} } } });
    const timer = { type: 'app:chase', key: 7 };
    for (const payload of [1, 2]) await inbox.api('/schedule', { ...timer, payload, delayMs: 3_600_000 });
    await inbox.api('/unschedule', timer);
    await eventually(async () => (await inbox.api.items('/events?type=tick')).length > 0);
    const { row, shows } = await signIn(inbox, '/events');

    await shows('inbox:tick');
    expect(await row('app:chase').locator('[data-label=Size]').allInnerTexts()).toEqual(['called off', 'replaced']);
  });

  test('the forms say how they read times, and tabs and system events show once they are of use', async () => {
    const inbox = await startInbox({ handlers: { save: failing('bad') } });
    const { page, follow, shows } = await signIn(inbox, '/events');
    const tabs = () => page.locator('header nav a').allInnerTexts();
    const types = async () =>
      (await page.locator('td[data-label=Type]').allInnerTexts()).map((text) => text.split('\n')[0]);
    expect(await tabs()).toEqual(['Overview', 'Events', 'Jobs']);
    expect(await page.locator('form.filters').innerText()).toMatch(/Since \(UTC\).*Until \(UTC\).*Until is exclusive/s);

    await inbox.send({ extractionGroupId: 'zip', extractionGroupIndex: 0, extractionGroupTotal: 2 });
    await inbox.post('portal', 'not JSON');
    await inbox.settled();
    await inbox.api('/retry', {});
    await page.reload();
    expect(await tabs()).toEqual(['Overview', 'Events', 'Jobs', 'Dead jobs', 'Held', 'Groups', 'Audit']);
    expect(await types()).toEqual(['portal:extraction']);
    await follow('system events');
    await shows('inbox:job.dead');

    await inbox.stop();
    const alerting = await startInbox({ storage: inbox.storage, handlers: { alert: recorder('inbox:job.dead') } });
    const later = await signIn(alerting, '/events');
    expect(await later.page.locator('td[data-label=Type]').filter({ hasText: 'inbox:' }).allInnerTexts()).toEqual([
      expect.stringContaining('inbox:job.dead'),
    ]);
  });
});
