import { expect, test } from 'vitest';
import { startInbox } from '../support/inbox.js';
import { runCli } from '../support/project.js';
import { SECRETS, talonicBody } from '../support/sender.js';
import { ON_POSTGRES, tempFolder } from '../support/storage.js';
import { EMITS, invoiceRow, startRun } from './runs.js';

const typesOf = ({ items }) => items.map(({ event, held }) => event?.type ?? `held ${held.reason}`).sort();

test.each(Object.keys(EMITS))(
  "a search for one of 300 documents shows the run and that document's branch, if the emit has %s",
  { tags: 'slow' },
  async (way) => {
    const { timeline, keys, runId } = await startRun(300, 286, EMITS[way]);
    const found = await timeline('scan-286.pdf');
    expect(typesOf(found)).toEqual(['app:invoice.read', 'app:run.saved', 'inbox:job.dead', 'talonic:run.completed']);
    expect(found).toMatchObject({ truncated: false });
    expect(found.items[0]).toMatchObject({ event: { id: runId }, senderOutcome: 'partial', leftOut: 299 });
    const { event } = found.items.find(({ event }) => event.type === 'app:invoice.read');
    expect(event).toMatchObject({ key: keys[286], jobs: [{ state: 'dead', eventKey: keys[286] }] });

    for (const text of ['doc_286', event.id, keys[286]])
      expect(typesOf(await timeline(text)), text).toEqual(typesOf(found));
    const posted = await timeline('scan-3.pdf');
    expect(typesOf(posted)).toEqual([
      'app:invoice.posted',
      'app:invoice.read',
      'app:run.saved',
      'talonic:run.completed',
    ]);
    expect(posted.items.map(({ event }) => event.key)).toContain(keys[3]);
    for (const text of ['run_1', runId]) expect(await timeline(text)).toMatchObject({ truncated: true });
  },
);

test("a branch is followed below a step for the whole run, and leaves out another document's only event or conflict", {
  tags: 'slow',
}, async () => {
  const handlers = {
    save: {
      on: 'talonic:run.completed',
      handle({ payload: { data } }, { emit }) {
        emit('app:run.saved', data.records, { key: data.run_id });
        emit('app:flagged', { number: data.records[0].data.invoice_number }, { key: data.run_id });
      },
    },
    split: {
      on: 'app:run.saved',
      handle({ payload }, { emit }) {
        for (const { data, document_id } of payload) emit('app:row', { document_id }, { key: data.invoice_number });
      },
    },
  };
  const inbox = await startInbox({ handlers });
  const rescanned = { ...invoiceRow(1), document_id: 'doc_again', filename: 'again.pdf' };
  for (const [run_id, records] of [
    ['run_1', [0, 1, 2].map(invoiceRow)],
    ['run_2', [invoiceRow(3), invoiceRow(4), rescanned]],
  ]) {
    await inbox.post('talonic', talonicBody('run.completed', { run_id, records }));
    await inbox.settled();
  }
  const types = async (text) => typesOf((await inbox.api(`/find?text=${text}`)).body);

  expect(await types('scan-2.pdf')).toEqual(['app:row', 'app:run.saved', 'talonic:run.completed']);
  expect(await types('scan-0.pdf')).toEqual(['app:flagged', 'app:row', 'app:run.saved', 'talonic:run.completed']);
  expect(await types('scan-4.pdf')).toEqual(['app:row', 'app:run.saved', 'talonic:run.completed']);
  expect(await types('again.pdf')).toEqual(['app:run.saved', 'held conflict', 'talonic:run.completed']);
  expect((await inbox.api('/find?text=again.pdf')).body.items.find(({ held }) => held).held.key).toBe('INV-1');
  const [second] = await inbox.api.items('/events?source=talonic');
  expect((await inbox.api(`/events/${second.id}`)).body.descendants).toMatchObject({ heldCount: 1 });
});

test('a run counts its descendants by type and state, and lists them all with failures first', {
  tags: 'slow',
}, async () => {
  const { api, runId, keys } = await startRun(60, 56);
  const { descendants } = (await api(`/events/${runId}`)).body;
  expect(descendants).toMatchObject({ total: 121, truncated: false, heldCount: 0 });
  expect(descendants.counts.map(Object.values).map(String).sort()).toEqual([
    'app:invoice.posted,none,59',
    'app:invoice.read,dead,1',
    'app:invoice.read,done,59',
    'app:run.saved,none,1',
    'inbox:job.dead,none,1',
  ]);
  expect(descendants.first[0].key).toBe(keys[56]);

  const listed = [];
  for (let cursor = ''; cursor !== null; ) {
    const { body } = await api(`/events/${runId}/descendants${cursor && `?cursor=${cursor}`}`);
    listed.push(...body.items.map(({ id }) => id));
    cursor = body.nextCursor;
  }
  expect({ listed: listed.length, distinct: new Set(listed).size }).toEqual({ listed: 121, distinct: 121 });
  expect(await api.items(`/events/${runId}/descendants?type=app:invoice.read&state=dead`)).toMatchObject([
    { key: keys[56] },
  ]);
  expect((await api(`/events/${runId}/descendants?state=gone`)).body.error.message).toContain('state must be one of');
  expect((await api('/events/1/descendants')).status).toBe(404);
});

test.runIf(ON_POSTGRES)('the commands name the failed row of a run', { tags: 'slow' }, async () => {
  const { adminUrl, runId } = await startRun(30, 26);
  const run = async (...args) =>
    (await runCli(args, { cwd: tempFolder(), env: { ...SECRETS, ADMIN_URL: adminUrl } })).stdout;

  const shown = await run('show', runId);
  expect(shown).toMatch(/Sender says partial\n/);
  expect(shown).toMatch(/Emitted 31 events, and led to 61 in all:\n +1 +app:invoice.read +dead\n/);
  expect(shown).toMatch(/JOBS\n\d+ +app:invoice.read +Acme\/INV-26 +post: dead \(ERP said no: unknown vendor\)/);
  expect((await run('show', runId, '--descendants')).trim().split('\n')).toHaveLength(1 + 61);
  expect(await run('find', 'scan-26.pdf')).toMatch(
    /sender's outcome: partial\n.*\n.*also emitted 29 events.*\n.*\n +key: Acme\/INV-26\n +post: dead/,
  );
});
