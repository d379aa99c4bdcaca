import { describe, expect, test } from 'vitest';
import { recorder, startInbox } from '../../support/inbox.js';
import { portalBody, sign, talonicBody } from '../../support/sender.js';
import { eventually } from '../../support/wait.js';
import { startRun } from '../runs.js';
import { HAS_BROWSER, useBrowser } from './browser.js';

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  test("a run's page leads with its failure, and links to all that the run led to", async () => {
    const run = await startRun(60, 56);
    const { page, shows, follow } = await signIn(run, `/events/${run.runId}`);
    const rows = () => page.locator('tbody tr').allInnerTexts();
    const turn = (name) => Promise.all([page.waitForEvent('load'), follow(name)]).then(rows);

    await shows('Emitted 61 events, and led to 121 in all');
    expect(await page.locator('.counts li').first().innerText()).toMatch(/app:invoice.read\s+1 dead\s+59 done/);
    expect((await rows())[0]).toMatch(/key Acme\/INV-56.*dead.*ERP said no:\nunknown vendor/s);
    const pages = [await turn('Show all 121'), await turn('Next page'), await turn('Next page')];
    expect(pages.map((each) => each.length)).toEqual([50, 50, 21]);
    expect(new Set(pages.flat()).size).toBe(121);

    await page.goto(`/events/${run.runId}`);
    expect(await turn('59 done')).toHaveLength(50);
    expect(await turn('Next page')).toHaveLength(9);
  });

  test('a search for one of 300 documents shows its own cards, with their keys', async () => {
    const run = await startRun(300, 286);
    const { page, follow, shows } = await signIn(run, `/find?text=${encodeURIComponent('„Scan-286.pdf“')}`);
    const cards = await page.locator('.timeline .card').allInnerTexts();
    expect(cards).toHaveLength(4);
    expect(cards[0]).toMatch(/run.completed.*Sender's outcome: partial.*also emitted 299 events/s);
    expect(cards.join()).toMatch(/key Acme\/INV-286.*dead/s);
    await follow('Show all');
    await shows('key Acme/INV-286');
  });

  test('a miss says what was not searched, and its search of bodies ignores case and accents', async () => {
    const inbox = await startInbox();
    await Promise.all(Array.from({ length: 55 }, () => inbox.send({ vendor: 'MÜLLER' })));
    const body = portalBody();
    await inbox.post('portal', body, { 'x-signature': sign(body, 'whk_other') });
    await eventually(async () => (await inbox.api('/find?text=x')).body.unsearched.unverified);
    const { page, shows, follow } = await signIn(inbox, '/find?text=muller');
    await shows('1 unverified delivery could not be searched');
    for (const [link, count] of [
      ['events', 50],
      ['Next page', 5],
    ]) {
      await Promise.all([page.waitForEvent('load'), follow(link)]);
      expect(await page.locator('tbody tr').count()).toBe(count);
    }
  });

  test("an event's page shows the sender's outcome, a failure's log, the job ahead and a timer", async () => {
    const handle = (_, { log }) => {
      log.warn({ vendor: '<b>Acme</b>' }, 'no such vendor');
      throw new Error('down');
    };
    const post = { on: 'talonic:*', serialKey: () => 'one', retryDelayMs: () => 3_600_000, handle };
    const inbox = await startInbox({ logLevel: 'info', handlers: { post, remind: recorder('app:due') } });
    const error = { code: 'OCR_FAILED', message: 'Page 2 is blank' };
    for (const document_id of ['a', 'b'])
      await inbox.post('talonic', talonicBody('extraction.failed', { document_id, error }));
    await inbox.api('/emit', { type: 'app:due', key: 'INV-7', payload: {}, delayMs: 3 * 86_400_000 });
    const [timer, second, first] = await inbox.api.items('/events');
    await eventually(async () => (await inbox.api.items('/jobs?handler=post')).every(({ wait }) => wait));
    const { page, shows, follow } = await signIn(inbox, `/events/${second.id}`);

    await shows('OCR_FAILED: Page 2 is blank');
    await shows('pending: serial key');
    await follow(first.id);
    await shows('pending: retry');
    await shows('WARN no such vendor {"vendor":"<b>Acme</b>"}');
    await page.goto(`/events/${timer.id}`);
    expect(await page.locator('.facts').innerText()).toMatch(/Key\s+INV-7.*in 3 days/s);
  });

  test('a group whose only part is held is on the list, past its first page', async () => {
    const inbox = await startInbox();
    const part = (id) => ({ extractionGroupId: id, extractionGroupIndex: 0, extractionGroupTotal: 2 });
    await inbox.send({ ...part('loan-held'), status: 7 });
    await Promise.all(Array.from({ length: 50 }, (_, n) => inbox.send(part(`loan-${n}`))));
    const { follow, shows } = await signIn(inbox, '/groups');
    await follow('Next page');
    await shows('0 (held), 1');
    await follow('loan-held');
    await shows('Index 0 has come, but is held');
  });
});
