import { describe, expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { runCli } from '../support/project.js';
import { SECRETS, talonicBody } from '../support/sender.js';
import { ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { HAS_BROWSER, useBrowser } from './dashboard/browser.js';
import { invoiceRow } from './runs.js';

const DAY = 86_400_000;

/** A loan that has two of its three parts, and a reminder that was set twice. */
async function startLoan() {
  const file = {
    on: 'portal:*',
    handle({ payload: { part } }, { emit, schedule }) {
      const group = { kind: 'loan', id: 'L-1', part, of: ['returns', 'statement', 'fee'], timeoutMs: 3 * DAY };
      emit('app:filed', {}, { key: part, group, refs: [`${part}.pdf`] });
      schedule('app:chase', {}, { key: 'chase-1', delayMs: 3 * DAY });
    },
  };
  const inbox = await startInbox({ handlers: { file, chase: recorder('app:chase') } });
  async function add(part) {
    await inbox.send({ _id: `id-${part}`, part });
    await eventually(async () => (await inbox.api.items('/jobs?handler=file')).every(({ state }) => state === 'done'));
  }
  for (const part of ['returns', 'fee']) await add(part);
  const [timer, replaced] = await inbox.api.items('/events?type=app:chase');
  const [group] = await inbox.api.items('/groups');
  const found = async (text) =>
    (await inbox.api(`/find?text=${text}`)).body.items.map(({ event }) => event.key ?? event.type);
  return { ...inbox, add, found, timer, replaced, group };
}

test("a join's id, an emit's refs and a timer's key find their events, and a join's own event names its group", {
  tags: 'slow',
}, async () => {
  const { api, add, found, replaced, group } = await startLoan();
  expect(await found('Fee.pdf')).toEqual(['portal:extraction', 'fee', 'chase-1']);
  expect(await found('chase-1')).toEqual(['portal:extraction', 'fee', 'chase-1']);
  expect(await found('l-1')).toEqual(expect.arrayContaining(['returns', 'fee']));
  expect((await api(`/events/${replaced.parentId}`)).body.descendants.counts).toContainEqual({
    type: 'app:chase',
    state: 'withdrawn',
    count: 1,
  });

  await add('statement');
  const [complete] = await api.items('/events?type=app:loan.complete');
  expect((await api(`/events/${complete.id}`)).body).toMatchObject({
    key: 'L-1',
    subject: { kind: 'group', id: group.key },
  });
  expect(await found(complete.id)).toEqual(expect.arrayContaining(['returns', 'statement', 'fee', 'L-1']));
  expect(await api.items('/groups')).toMatchObject([{ state: 'complete', timesOutAt: null }]);
});

test("one row of a run that is joined shows the join's event, and no other row", { tags: 'slow' }, async () => {
  const split = {
    on: 'talonic:run.completed',
    handle({ payload: { data } }, { emit }) {
      for (const [part, { document_id }] of data.records.entries())
        emit(
          'app:row',
          {},
          { key: `k${part}`, refs: [document_id], group: { kind: 'run', id: data.run_id, part, of: 250 } },
        );
    },
  };
  const inbox = await startInbox({ handlers: { split } });
  await inbox.post(
    'talonic',
    talonicBody('run.completed', { run_id: 'run_1', records: Array.from({ length: 250 }, (_, n) => invoiceRow(n)) }),
  );
  await inbox.settled();
  const names = async (text) =>
    (await inbox.api(`/find?text=${text}`)).body.items
      .map(({ event }) => `${event.type} ${event.key ?? ''}`.trim())
      .sort();

  for (const text of ['scan-240.pdf', 'doc_240', 'k240'])
    expect(await names(text), text).toEqual(['app:row k240', 'app:run.complete run_1', 'talonic:run.completed']);
  expect(await names('run_1')).toEqual(expect.arrayContaining(['app:run.complete run_1', 'talonic:run.completed']));
});

test.runIf(ON_POSTGRES)(
  "the commands name a join's missing part, and a timer that was replaced",
  { tags: 'slow' },
  async () => {
    const { adminUrl, replaced } = await startLoan();
    const run = async (...args) =>
      (await runCli(args, { cwd: tempFolder(), env: { ...SECRETS, ADMIN_URL: adminUrl } })).stdout;
    expect(await run('groups')).toMatch(/L-1 +app loan +waiting, times out in 3 days +2 of 3 .* statement\n/);
    const shown = await run('show', replaced.id);
    expect(shown).toMatch(/Timer +replaced by schedule\(\), so it never runs/);
    expect(shown).not.toContain('Erased');
  },
);

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  test('a join shows its parts by name, and a replaced timer does not read as erased or as due', async () => {
    const loan = await startLoan();
    const { page, follow, shows } = await signIn(loan, '/find?text=L-1');
    expect(await page.locator('.timeline').innerText()).toMatch(/replaced.*key chase-1.*scheduled\s+due in 3 days/s);
    await follow('L-1');
    await shows('Parts that have come');
    expect(await page.locator('.facts').innerText()).toMatch(/Missing\s+statement.*times out in 3 days/s);
    expect(await page.locator('td[data-label=Part]').allInnerTexts()).toEqual(['returns', 'fee']);

    await page.goto(`/events/${loan.replaced.id}`);
    expect(await page.locator('main').innerText()).not.toMatch(/erased|runs out/i);
    await shows('replaced by schedule(), so it never runs');
  });
});
