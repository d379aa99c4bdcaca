import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { stripe, talonic } from 'webhook-inbox';
import { describeGaps } from '../../src/admin/format-timeline.ts';
import { describeStored } from '../../src/sources/interpret.ts';
import { registryWith } from '../../src/sources/registry.ts';
import { takeHistory } from '../../src/store/events/backfill.ts';
import { indexStored } from '../../src/store/events/indexing.ts';
import { startInbox } from '../support/inbox.js';
import { portalBody, sign, talonicBody } from '../support/sender.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

async function start(options?) {
  const inbox = await startInbox(options);
  const timeline = async (text) => (await inbox.api(`/find?${new URLSearchParams({ text })}`)).body;
  return {
    ...inbox,
    timeline,
    upload: (eventId, metadata) => inbox.send({ _id: `id-${eventId}`, eventId, metadata }),
    keysOf: async (text) => (await timeline(text)).items.map(({ event }) => event.dedupeKey),
  };
}

test("the file names in the portal's metadata are indexed, and its other values are not", async () => {
  const { upload, send, keysOf, sql, timeline } = await start();
  const secrets = {
    mail: 'jo@example.com',
    token: 'eyJh.eyJz.abc',
    ssn: '078-05-1120',
    url: 'https://x.test/secret/a.pdf',
  };
  await upload('nested', { upload: { names: ['März.pdf', 'scan 7.TIFF'] }, ...secrets });
  await upload('bare', 'Lease.docx');
  await upload('form', JSON.stringify({ file: 'Form.xlsx' }));
  await send({ _id: 'id-nested', eventId: 'later', status: 'Failed', metadata: null });

  for (const text of [
    'marz.pdf',
    '„März.pdf“',
    '«März.pdf»',
    '« März.pdf »',
    '»März«',
    '`März.pdf`',
    '「März.pdf」',
    'scan 7',
  ])
    expect(await keysOf(text), text).toEqual(['nested', 'later']);
  expect([await keysOf('lease.docx'), await keysOf('form.xlsx')]).toEqual([['bare'], ['form']]);
  expect((await timeline('marz.pdf')).items.map(({ senderOutcome }) => senderOutcome)).toEqual(['Processed', 'Failed']);
  const indexed = await sql(`select folded from webhook_inbox.refs where folded not like 'id-%' order by 1`);
  expect(indexed.map(({ folded }) => folded)).toEqual(['form.xlsx', 'lease.docx', 'marz.pdf', 'scan 7.tiff']);
});

test('a folder is ignored on one side, and never on both', async () => {
  const { upload, keysOf } = await start();
  await upload('november', 'in/Factura 11/2026.pdf');
  await upload('december', 'Factura 12/2026.pdf');
  await upload('lease', 'lease.pdf');

  const expected = {
    'Factura 11/2026.pdf': ['november'],
    'in\\factura 11\\2026.pdf': ['november'],
    'C:\\Scans\\Factura 12/2026.pdf': ['december'],
    'Factura 12/2026': ['december'],
    'Factura 10/2026.pdf': [],
    'out/Factura 11/2026.pdf': [],
    '2026.pdf': ['november', 'december'],
    '/home/jo/lease.pdf': ['lease'],
  };
  for (const [text, keys] of Object.entries(expected)) expect(await keysOf(text), text).toEqual(keys);
});

test('a name is found behind more deliveries than a timeline holds, whose names end alike', {
  tags: 'slow',
}, async () => {
  const { upload, keysOf } = await start();
  await upload('wanted', 'Factura 0/2026.pdf');
  await Promise.all(Array.from({ length: 210 }, (_, n) => upload(`other-${n}`, `Factura ${n + 1}/2026.pdf`)));
  expect(await keysOf('Factura 0/2026.pdf')).toEqual(['wanted']);
});

test("a pipeline's id finds its runs, and does not join them", async () => {
  const { post, keysOf, timeline } = await start();
  const deliver = (delivery_id, event, data) =>
    post('talonic', talonicBody(event, { pipeline_id: 'pipe', ...data }, { delivery_id }));
  await deliver('first', 'run.completed', { run_id: 'run_1', records: [{ document_id: 'doc_1', data: {} }] });
  await deliver('first failed', 'run.failed', {
    run_id: 'run_1',
    error: { code: 'OCR_FAILED', message: 'Blank page' },
  });
  await deliver('second failed', 'run.failed', { run_id: 'run_2' });
  await deliver('copy', 'run.cancelled', {});

  expect(await keysOf('pipe')).toEqual(['first', 'first failed', 'second failed', 'copy']);
  expect(await keysOf('doc_1')).toEqual(['first', 'first failed']);
  expect(await keysOf('run_2')).toEqual(['second failed']);
  expect((await timeline('doc_1')).items[1].senderOutcome).toBe('OCR_FAILED: Blank page');
});

test('a thin Stripe event is known by its related object', () => {
  const body = Buffer.from(
    JSON.stringify({ id: 'evt_1', type: 'v2.core.account.closed', related_object: { id: 'acct_1' } }),
  );
  expect(describeStored(stripe(), body, 'v2.core.account.closed').refs).toEqual([['acct_1']]);
});

test('a miss says what could not be searched', async () => {
  const plain = await start();
  expect(describeGaps(await plain.timeline('a.pdf'))).toEqual([]);

  const { upload, post, api, timeline } = await start({ sources: { talonic: { ...talonic(), refs: undefined } } });
  await upload('erased', 'a.pdf');
  await api('/erase', { containing: 'a.pdf' });
  await upload('kept', 'b.pdf');
  const body = portalBody({ metadata: 'a.pdf' });
  await post('portal', body, { 'x-signature': sign(body, 'whk_other') });
  await eventually(async () => (await timeline('a.pdf')).unsearched.unverified);

  expect(describeGaps(await timeline('a.pdf'))).toEqual([
    expect.stringContaining('1 unverified delivery could not be searched'),
    expect.stringContaining('Some bodies were removed'),
    expect.stringContaining('The source talonic has no refs()'),
  ]);
  expect((await timeline('b.pdf')).unsearched).toBeNull();
});

test.runIf(ON_POSTGRES)(
  'refs of older rules are written again, once the older build and its erasures have ended',
  { tags: 'slow' },
  async () => {
    const before = await start();
    await before.upload('stored', 'März.pdf');
    await before.api('/emit', { type: 'app:paid', key: 1, payload: {} });
    await before.sql(`insert into webhook_inbox.function_sets values ('older', now() + interval '1 hour')`);
    await before.sql('update webhook_inbox.backfill set refs_version = 1');
    await before.sql(`delete from webhook_inbox.refs where folded = 'marz.pdf'`);
    await before.sql(
      `insert into webhook_inbox.refs select id, 1, 'emitted-ref' from webhook_inbox.events where source = 'app'`,
    );
    expect(await before.timeline('marz.pdf')).toMatchObject({ items: [], unindexed: { before: expect.any(String) } });
    await before.stop();

    const pool = new pg.Pool({ connectionString: before.storage.databaseUrl }).on('error', () => {});
    onTestFinished(() => pool.end());
    const step = () => indexStored(pool, registryWith(), takeHistory);
    expect(await step()).toBe(false);
    await pool.query(
      `update webhook_inbox.function_sets set used_at = now() - interval '1 minute' where hash = 'older'`,
    );
    const erasure = await connect(before.storage.databaseUrl);
    await erasure.query(
      `begin; update webhook_inbox.events set body = null, erased_by = 'operator' where source = 'app'`,
    );
    expect(await step()).toBe(false);
    await erasure.query('rollback');

    const { timeline, keysOf } = await start({ storage: before.storage });
    await eventually(async () => (await timeline('marz.pdf')).unindexed === null);
    expect([await keysOf('marz.pdf'), await keysOf('emitted-ref')]).toEqual([['stored'], ['paid:1']]);
  },
);
