import { describe, expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { recorder, startInbox } from '../../support/inbox.js';
import { portalBody, sign, talonicBody } from '../../support/sender.js';
import { ON_POSTGRES } from '../../support/storage.js';
import { eventually } from '../../support/wait.js';
import { failing, HAS_BROWSER, useBrowser } from './browser.js';

const MARKUP = '"><img src=x onerror=alert(1)><script>alert(2)</script>';
const SECTIONS = ['/', '/events', '/jobs', '/dead', '/held', '/groups', '/audit'];

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  test('the Overview leads with what is wrong, since when and how to fix it, and the chart has a table', async () => {
    const inbox = await startInbox({ handlers: { save: failing('bad') } });
    const { page, shows, follow } = await signIn(inbox, '/');
    await shows('Nothing needs attention.');
    await inbox.send();
    await inbox.settled();
    for (const body of [1, 2, 3, 4, 5].map(() => talonicBody('run.completed')))
      await inbox.post('talonic', body, { 'x-talonic-signature': `sha256=${sign(body, 'another key')}` });
    await eventually(async () => (await inbox.api('/status')).body.sources[1].refusals.signature_mismatch === 5);

    await page.reload();
    await page.getByText('Show these counts as a table').press('Enter');
    const refused = await page.locator('.chart td[data-label=refused]').allInnerTexts();
    expect(refused.reduce((sum, count) => sum + Number(count), 0)).toBe(5);

    await inbox.sql(`update webhook_inbox.delivery_counts set minute = minute - interval '2 days'`);
    await page.reload();
    const attention = await page.getByRole('list', { name: 'Needs attention' }).innerText();
    expect(attention).toMatch(/talonic has refused 5 deliveries since \d{4}-.*matches no key.*Copy the whole key/s);
    expect(attention).toMatch(/save has 1 dead job since \d{4}-/);
    await follow('See why');
    await shows('bad');
  });

  test.runIf(ON_POSTGRES)('a receiver says that it awaits its first worker', async () => {
    const inbox = await startInbox({ role: 'receiver' });
    await (await signIn(inbox, '/')).shows('no process has registered a handler yet');
  });

  test('a timer and a rate limit show as why jobs wait, and an event links to its parent and children', async () => {
    const handle = (_, { emit }) => {
      for (const key of [1, 2]) emit('app:row', {}, { key });
      emit('app:remind', {}, { delayMs: 3_600_000 });
    };
    const post = recorder('app:row', { rateLimit: { max: 1, perMs: 3_600_000 } });
    const inbox = await startInbox({
      handlers: { split: { on: 'portal:*', handle }, post, remind: recorder('app:remind') },
    });
    await inbox.send();
    const [{ id: eventId }] = await inbox.api.items('/events?source=portal');
    await eventually(async () => (await inbox.api('/status')).body.handlers.some(({ rateLimited }) => rateLimited));
    const { page, row, shows, follow } = await signIn(inbox, '/');
    expect(await row('app:row').innerText()).toContain('waits for its rate limit');
    expect(await row('app:remind').locator('[data-label=Timers]').innerText()).toMatch(/^1\s+next in (5\d|60) min/);

    await page.goto('/jobs?handler=post');
    await shows('pending: rate limit');
    await page.goto(`/events/${eventId}`);
    await shows('Emitted 3 events');
    await row('app:remind').getByRole('link').first().click();
    await shows('Timer runs out');
    await follow(eventId);
    await shows('Emitted 3 events');
  });

  test("the search box gives a document's timeline, and a group names the part that is held", async () => {
    const inbox = await startInbox({ handlers: { save: failing('no such vendor', { on: 'talonic:*' }) } });
    await inbox.post(
      'talonic',
      talonicBody('document.ingested', { document_id: 'doc-9', filename: 'Invoice-1042.pdf' }),
    );
    await inbox.post(
      'talonic',
      talonicBody('extraction.failed', { document_id: 'doc-9', error: { code: 'x', message: 'y' } }),
    );
    const part = (index) => ({ extractionGroupId: 'loan-7', extractionGroupIndex: index, extractionGroupTotal: 3 });
    for (const index of [0, 2]) await inbox.send(part(index));
    await inbox.post('portal', portalBody({ ...part(1), eventId: undefined }));
    await inbox.settled();
    await inbox.api('/dismiss', { type: 'extraction.failed', reason: 'asked for a new scan' });
    const { page, press, shows, follow } = await signIn(inbox, '/held');
    const find = async (text) => {
      await page.getByLabel('Document id or file name').fill(text);
      await Promise.all([page.waitForEvent('load'), press('Find')]);
    };

    await find(' invoice-1042.pdf ');
    expect(await page.getByRole('list', { name: 'Timeline' }).innerText()).toMatch(
      /document.ingested.*matches Invoice-1042.pdf.*no such vendor.*extraction.failed.*admin dismissed 1 dead job.*new scan/s,
    );
    await find('never-sent.pdf');
    await shows('No indexed file name or id matches');
    await follow('events');
    await shows('Nothing matches');

    await eventually(async () => (await inbox.api.items('/groups'))[0].held.length === 1);
    await page.goto('/groups?id=loan-7');
    await shows('1 (held)');
    await follow('loan-7');
    await shows('Index 1 has come, but is held');
  });

  test('filters take what is plain and explain the rest beside the form, and lists page both ways', async () => {
    const handle = ({ payload }) => Promise.reject(new PermanentError(`no vendor ${payload.n}`));
    const inbox = await startInbox({ handlers: { save: { on: 'portal:*', handle } } });
    for (let n = 0; n < 5; n++) await inbox.send({ n });
    await inbox.settled();
    const { page, press, follow } = await signIn(inbox, '/');
    const rows = () => page.locator('tbody tr').allInnerTexts();

    await page.goto('/events?since=2H&type=extraction&utm_source=mail&until=');
    expect(await rows()).toHaveLength(5);
    await page.getByLabel('Since').fill('soonish');
    await press('Filter');
    expect(await page.locator('form.filters [role=alert]').innerText()).toContain('since must be');
    expect(await page.locator('[aria-invalid=true]').inputValue()).toBe('soonish');
    expect(await page.getByLabel('Type').inputValue()).toBe('extraction');
    await page.goto('/jobs?state=missed');
    expect(await page.locator('form.filters [role=alert]').innerText()).toContain('needs a handler');
    await page.goto('/dead?message=VENDOR+3');
    expect(await rows()).toEqual([expect.stringContaining('no vendor 3')]);

    for (const list of ['/events?source=portal&limit=2', '/dead?limit=2']) {
      const shown = () => page.locator('tbody td:first-child').allInnerTexts();
      const turn = (name) => Promise.all([page.waitForEvent('load'), follow(name)]).then(shown);
      await page.goto(list);
      const [first, second, third] = [await shown(), await turn('Next page'), await turn('Next page')];
      expect(new Set([...first, ...second, ...third]).size).toBe(5);
      expect([await turn('Previous page'), await turn('Previous page')]).toEqual([second, first]);
    }
  });

  test("on every page a sender's text stays text, nothing comes from outside, and nothing scrolls sideways", async () => {
    const inbox = await startInbox({
      handlers: { [`a${'LongName'.repeat(7)}`]: failing(MARKUP) },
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
    await inbox.api('/dismiss', { id: held[0].slice(6), held: true, reason: MARKUP });
    const { page } = await signIn(inbox, '/', { colorScheme: 'dark' });
    const surprises = [];
    page.on('console', (message) => surprises.push(message.text()));
    page.on('request', (request) => request.url().startsWith(inbox.adminUrl) || surprises.push(request.url()));

    for (const path of [
      ...SECTIONS,
      ...held,
      `/events/${eventId}`,
      `/groups/${key}`,
      '/actions/replay',
      `/find?text=${eventId}`,
      `/events?containing=${encodeURIComponent(MARKUP)}`,
    ]) {
      expect([path, (await page.goto(path)).status()]).toEqual([path, 200]);
      expect(await page.locator('main img, script').count()).toBe(0);
      for (const width of [360, 620, 834, 1200]) {
        await page.setViewportSize({ width, height: 800 });
        expect([path, await page.evaluate('document.documentElement.scrollWidth')]).toEqual([path, width]);
      }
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
