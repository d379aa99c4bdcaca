import { describe, expect, test } from 'vitest';
import { recorder, startInbox } from '../../support/inbox.js';
import { eventually } from '../../support/wait.js';
import { failing, HAS_BROWSER, useBrowser } from './browser.js';

const DAY = 86_400_000;

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  test('the question before a retry or a cancel says which jobs are timers', async () => {
    const inbox = await startInbox({ handlers: { pay: recorder('app:due') } });
    await inbox.api('/handlers/pay/pause', {});
    await inbox.api('/emit', { type: 'app:due', key: 'now', payload: {} });
    await inbox.api('/schedule', { type: 'app:due', key: 'later', payload: {}, delayMs: 3 * DAY });
    const { page, press, row, shows } = await signIn(inbox, '/jobs');

    await press('Retry now', row('key later'));
    await shows('pay: 1 job (1 timer)');
    await shows('A timer runs now, before its time.');

    await page.goto('/actions/cancel?handler=pay');
    await shows('pay: 2 jobs (1 timer)');
    expect(await page.locator('main').innerText()).not.toContain('runs now');
  });

  test("an event's page says that the timer which it set was replaced", async () => {
    const wait = {
      on: 'portal:*',
      handle: (_event, { schedule }) => schedule('app:quiet', {}, { key: 'case', delayMs: DAY }),
    };
    const inbox = await startInbox({ handlers: { wait } });
    for (const _id of ['a', 'b']) {
      await inbox.send({ _id });
      await inbox.settled();
    }
    const [, first] = await inbox.api.items('/events?source=portal');

    const { row } = await signIn(inbox, `/events/${first.id}`);
    expect(await row('app:quiet').innerText()).toContain('the timer was replaced');
  });

  test('an erasure that needs force links to the events that each reason is about', async () => {
    const inbox = await startInbox({ handlers: { save: failing('No.', { on: 'portal:*' }) } });
    for (const _id of ['a', 'b']) await inbox.send({ _id });
    await eventually(async () => (await inbox.api.items('/jobs?state=dead')).length === 2);
    const ids = (await inbox.api.items('/events?source=portal')).map(({ id }) => id);

    const { page, shows } = await signIn(inbox, '/actions/erase?source=portal');
    await shows('Force it');
    expect((await page.locator('.failure a').allInnerTexts()).sort()).toEqual(ids.sort());
  });
});
