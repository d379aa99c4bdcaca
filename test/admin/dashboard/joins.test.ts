import { describe, expect, test } from 'vitest';
import { recorder, startInbox } from '../../support/inbox.js';
import { failing, HAS_BROWSER, useBrowser } from './browser.js';

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  test("a join's own event has the join's id in every row, and no part is said to have emitted it", async () => {
    const handlers = { close: recorder('app:loan.complete'), refuse: failing('No.', { on: 'app:loan.complete' }) };
    const inbox = await startInbox({ handlers });
    const group = { kind: 'loan', id: 'L-1', part: 0, of: 1 };
    const { eventId: partId } = (await inbox.api('/emit', { type: 'app:filed', key: 'a', payload: {}, group })).body;
    await inbox.settled();
    expect(await inbox.api.items('/jobs')).toMatchObject([{ eventKey: 'L-1' }, { eventKey: 'L-1' }]);
    const [complete] = await inbox.api.items('/events?type=app:loan.complete');

    const { page, shows } = await signIn(inbox, '/dead');
    await shows('key L-1');
    await page.goto(`/events/${partId}`);
    await shows('Led to 2 events');
    await page.goto(`/events/${complete.id}`);
    expect(await page.locator('.facts').innerText()).toMatch(new RegExp(`Latest part\\s+${partId}`));
  });
});
