import { describe, expect, test } from 'vitest';
import { defineSource, hexSignature, z } from 'webhook-inbox';
import { recorder, startInbox } from '../../support/inbox.js';
import { KEYS } from '../../support/sender.js';
import { HAS_BROWSER, useBrowser } from './browser.js';

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  test('a removed handler can be forgotten, and a new payment handler gets old events only by force', async () => {
    const before = await startInbox({ handlers: { old: recorder('portal:*') } });
    await before.api('/handlers/old/pause', {});
    await before.send();
    await before.stop();
    const pay = recorder('portal:*', { replayable: false });
    const inbox = await startInbox({ storage: before.storage, handlers: { pay } });
    const { page, press, shows } = await signIn(inbox, '/jobs');
    await shows('pending: its handler is not running');

    await page.goto('/');
    await shows('No process will take 1 job of old.');
    await press('Forget');
    await press('Forget old');
    await shows('Forgot old, and cancelled 1 job.');

    await page.goto('/jobs?handler=pay&state=missed');
    await press('Replay all');
    await shows('is not replayable');
    await page.getByLabel('Force it').check();
    await press('Replay 1 missed job');
    await shows('Replayed 1 missed job.');
    await inbox.settled();
    expect(pay.events).toHaveLength(1);
  });

  test('a release of all takes what has become valid, leaves conflicts, and does not look like a full success', async () => {
    let least = 10;
    const erp = defineSource({
      secretEnv: 'ERP_SECRET',
      signature: hexSignature('x-signature'),
      envelope: z.object({ id: z.string(), total: z.number() }).refine(({ total }) => total >= least),
      typeOf: () => 'invoice',
      dedupeKey: ({ id }) => id,
      events: {},
    });
    const post = recorder('erp:*');
    const inbox = await startInbox({ sources: { erp }, keys: { erp: KEYS.portal }, handlers: { post } });
    for (const [id, total] of Object.entries({ a: 1, b: 5, c: 20 }))
      await inbox.post('erp', JSON.stringify({ id, total }));
    await inbox.post('erp', JSON.stringify({ id: 'c', total: 30 }));
    least = 5;
    const { page, press, shows } = await signIn(inbox, '/held');

    await press('Release the valid ones');
    await press('Release 1 held delivery');
    await shows('Released 1 held delivery');
    expect(await page.locator('.warning').innerText()).toMatch(/Left out: 1.*still not valid/s);
    await inbox.settled();
    expect(post.events.map(({ payload }) => payload.total)).toEqual([20, 5]);

    await page.goto('/events?type=inbox:delivery.held');
    await page.locator('td a.id').last().click();
    await page.locator('.facts a[href^="/held/"]').click();
    await shows('Invalid delivery');
  });

  test('an erasure says which emitted events it keeps, and offers to erase those too', async () => {
    const handle = ({ payload }, { emit }) => {
      for (const customer of payload.rows) emit('app:row', { customer }, { key: customer });
    };
    const inbox = await startInbox({ handlers: { split: { on: 'portal:*', handle } } });
    await inbox.send({ rows: ['cust_7', 'cust_8'] });
    await inbox.settled();
    const { press, follow, shows } = await signIn(inbox, '/events?containing=cust_7');

    await press('Erase all');
    await shows('1 emitted event without the text');
    await follow('Erase the kept events too');
    await shows('The events that came from them go too: 1.');
    await press('Erase 2 stored bodies');
    await shows('Erased 2 stored bodies.');
    expect(await inbox.api.items('/events?containing=cust_8')).toEqual([]);
  });
});
