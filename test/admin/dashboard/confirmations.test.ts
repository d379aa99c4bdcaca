import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { recorder, startInbox } from '../../support/inbox.js';
import { seedEvents, sendMany, startErp } from '../seed.js';
import { HAS_BROWSER, useBrowser } from './browser.js';

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  test('pressing Enter twice opens a confirmation, and does not confirm it', async () => {
    const inbox = await startInbox({ handlers: { save: recorder() } });
    const { page, button, press, shows } = await signIn(inbox, '/');

    await button('Pause').press('Enter');
    await page.locator('.dialog :focus').waitFor();
    await page.keyboard.press('Enter');
    await page.getByLabel('Reason').fill('seen', { timeout: 5_000 });
    await press('Pause save');
    await shows('Paused save');
    expect(await inbox.api.items('/audit')).toMatchObject([{ reason: 'seen' }]);
  });

  test('a second try that fails at once still says how much the first try had done', async () => {
    const inbox = await startInbox({ handlers: { rows: recorder() } });
    await inbox.api('/handlers/rows/pause', {});
    await seedEvents(inbox, 1_010);
    await inbox.sql(`alter table webhook_inbox.audit_steps add constraint only_first check (step = '')`);
    const { page, press, shows } = await signIn(inbox, '/jobs?handler=rows&state=missed');
    await press('Replay all');
    await press('Replay 1,010 missed jobs');
    await shows('Before that, 1,000 had been done');

    await inbox.sql('alter table webhook_inbox.audit_steps rename to out_of_reach');
    await press('Go on from where it stopped');
    await shows('does not exist');
    expect(await page.getByRole('alert').innerText()).toContain('Before that, 1,000 had been done');
  });

  test("a held delivery's page promises a release only if no other copy has become an event", async () => {
    const required = ['total'];
    const inbox = await startErp(required);
    for (const id of ['alone', 'corrected', 'resent']) await inbox.send({ id });
    await inbox.send({ id: 'corrected', total: 5 });
    required.pop();
    await inbox.send({ id: 'resent' });
    const [resent, corrected, alone] = await inbox.api.items('/held');
    const { page, shows } = await signIn(inbox, `/held/${alone.id}`);
    await shows('No handler gets it until you release it.');

    await page.goto(`/held/${corrected.id}`);
    await shows('It would stay held, as a conflict.');
    await page.goto(`/held/${resent.id}`);
    await shows('a release runs no handler');
    await page.goto('/held');
    expect(await page.locator('main').innerText()).not.toContain('ready to be released');
  });

  test('an export has a count, leaves out what arrives later, and is on record once when it is sent twice', async () => {
    const inbox = await startInbox({ handlers: { save: recorder() } });
    await sendMany(inbox, 60);
    await inbox.settled();
    const { page, press, button, shows } = await signIn(inbox, '/events?handler=save');
    async function download() {
      const [file] = await Promise.all([page.waitForEvent('download'), press('Export 60 events')]);
      return readFileSync(await file.path(), 'utf8')
        .trimEnd()
        .split('\n').length;
    }

    await press('Export');
    await button('Export 60 events').waitFor();
    await inbox.send();
    expect([await download(), await download()]).toEqual([60, 60]);
    expect(await inbox.api.items('/audit')).toMatchObject([{ action: 'export', count: 60, finished: true }]);
    await page.goto('/audit');
    await shows('exported 60 events with a job of save');
  });

  test('a customer who has only held deliveries can be erased, and other spellings are pointed out', async () => {
    const inbox = await startErp(['total']);
    await sendMany(inbox, 55, (n) => ({ id: `held-${n}`, customer: 'Müller' }));
    await inbox.send({ id: 'shouted', customer: 'MULLER' });
    await inbox.send({ id: 'other', customer: 'Schmidt' });
    await inbox.api('/dismiss', { held: true, containing: '"held-7"' });
    const { page, press, follow, shows, offered } = await signIn(inbox, '/events?containing=Müller');
    expect(await offered()).toContain('Erase all');

    await follow('held delivery');
    await page.waitForURL(/held/);
    await press('Erase all');
    await shows('Not included: 1 match with the text in another letter case');
    await press('Erase 55 stored bodies');
    await shows('Erased 55 stored bodies');
    expect(await inbox.api.items('/held')).toHaveLength(2);
    expect(await inbox.api.items('/held?state=dismissed')).toEqual([]);
  });

  test('a partial erasure offers force at once, and its result has the total and links', async () => {
    const handle = ({ payload }) => payload.n < 110 && Promise.reject(new PermanentError('no'));
    const inbox = await startInbox({ handlers: { save: { on: 'portal:*', handle } } });
    await sendMany(inbox, 115, (n) => ({ n, customer: 'cust_7' }));
    await inbox.settled();
    const { page, press, follow, button, shows } = await signIn(inbox, '/events?containing=cust_7');
    const left = page.getByRole('region', { name: 'Left out' });

    await press('Erase all');
    await follow('Count again with force');
    await button('Erase 115 stored bodies').waitFor();
    await shows('save: 110 jobs, cancelled by the erasure');
    expect(await page.getByLabel('Force it').isChecked()).toBe(false);

    await page.goBack();
    await press('Erase 5 stored bodies');
    await page.getByRole('heading', { name: 'Erased 5 stored bodies' }).waitFor();
    expect(await left.innerText()).toMatch(/^Left out: 110, of which these are 100.*dead job of save/s);
    await left.getByText('97 more ids').click();
    expect(await left.getByRole('link').count()).toBe(100);
    await left.getByRole('link').last().click();
    await shows('cust_7');
  });

  test('after a partial fix, the pages list only the issue that is left', async () => {
    const required = ['total', 'currency'];
    const inbox = await startErp(required);
    await sendMany(inbox, 51, (n) => ({ id: `held-${n}` }));
    const [{ id }] = await inbox.api.items('/held');
    required.shift();
    const { page, press, follow, shows } = await signIn(inbox, `/held/${id}`);
    expect(await page.locator('ul.warning').innerText()).toBe('lacks currency');

    await page.goto('/held');
    await press('Release the valid ones');
    await shows('Left out: 51');
    await follow('Go back');
    await shows('At the last check');
    expect(await page.locator('tbody').innerText()).not.toContain('lacks total');
  });
});
