import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { PermanentError, talonic } from 'webhook-inbox';
import * as z from 'zod';
import { registryWith } from '../../src/sources/registry.ts';
import { takeHistory, takeQueued } from '../../src/store/events/backfill.ts';
import { indexStored } from '../../src/store/events/indexing.ts';
import { blocksOf, textOf } from '../docs/pages.js';
import { startInbox } from '../support/inbox.js';
import { acceptAsOldBuild, installOldSchema } from '../support/old-build.js';
import { query } from '../support/postgres.js';
import { runCli } from '../support/project.js';
import { SECRETS, talonicBody } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

async function start(options?) {
  const inbox = await startInbox(options);
  const timeline = async (text) => (await inbox.api(`/find?${new URLSearchParams({ text })}`)).body;
  const nameOf = ({ event, held, action }) => event?.dedupeKey ?? (held ? `held ${held.reason}` : action.action);
  return {
    ...inbox,
    timeline,
    /** Sends a Talonic event whose dedupe key is `key`. */
    deliver: (key, event, data) => inbox.post('talonic', talonicBody(event, data, { delivery_id: key })),
    told: async (text) => (await timeline(text)).items.map(nameOf),
  };
}

const extracted = (id, filename, more = {}) => ({
  document_id: `doc_${id}`,
  extraction_id: `ext_${id}`,
  filename,
  ...more,
});
const row = (id) => ({ document_id: `doc_${id}`, filename: `${id}.pdf`, data: {} });

test('a file name matches as people type it, and the timeline shows it as it was sent', async () => {
  const { deliver, timeline, api } = await start();
  const typings = {
    'invoice-1042.pdf': [
      'Invoice-1042.PDF',
      "'invoice-1042.pdf'",
      '“invoice-1042.pdf”',
      ' invoice-1042.pdf ',
      'invoice–1042.pdf',
      'invoice-1042',
      'C:\\Scans\\invoice-1042.pdf',
    ],
    "O'Brien invoice.pdf": ['O’Brien invoice.pdf', "o'brien\u00a0invoice.pdf"],
    'Facture été Müller.pdf': ['facture ete muller.pdf', 'Facture été Müller.pdf'.normalize('NFD')],
    'Straße\0"\ud800.pdf': ['STRASSE'],
  };
  for (const [index, filename] of Object.keys(typings).entries()) {
    await deliver(`e${index}`, 'extraction.complete', extracted(index, filename));
  }
  for (const [text, typed] of Object.entries(typings).slice(0, 3)) {
    for (const each of typed)
      expect((await timeline(each)).items, each).toMatchObject([{ link: { by: 'match', text } }]);
  }
  expect((await timeline('doc_3')).items).toHaveLength(1);
  for (const text of ['invoice-104.pdf', '%', 'a\0b', '99999999999999999999'])
    expect(await timeline(text)).toMatchObject({ items: [], truncated: false, unindexed: null });
  expect(await api('/find?text=%22%22')).toMatchObject({
    status: 400,
    body: { error: { message: 'text must not be blank.' } },
  });
});

test("a timeline joins one document's deliveries by their ids, and no other document's", async () => {
  const { deliver, timeline, told, api, sql } = await start();
  await deliver('uploaded', 'document.uploaded', { document_id: 'doc_a', filename: 'a.pdf', run_id: 'run_1' });
  await deliver('other', 'document.uploaded', { document_id: 'doc_b', filename: 'b.pdf', run_id: 'run_1' });
  await deliver('other failed', 'extraction.failed', { document_id: 'doc_b', run_id: 'run_1' });
  await deliver('namesake', 'document.uploaded', { document_id: 'doc_A', filename: 'b.pdf' });
  await deliver('failed', 'extraction.failed', { document_id: 'doc_a' });
  await deliver('invalid', 'extraction.complete', { document_id: 'doc_a', extraction_id: 7, filename: 'a.pdf' });
  await deliver('failed', 'extraction.failed', { reworded: true });
  await deliver('run', 'run.completed', { run_id: 'run_1', records: [row('a'), row('b'), row('c')] });
  await deliver('run failed', 'run.failed', { run_id: 'run_1' });
  await deliver('only by id', 'extraction.failed', { document_id: 'doc_c' });

  const whole = ['uploaded', 'failed', 'held invalid', 'held conflict', 'run', 'run failed'];
  expect(await told('a.pdf')).toEqual(whole);
  const { items, shared } = await timeline('a.pdf');
  expect(items[1].link).toEqual({ by: 'ref', text: 'doc_a' });
  expect(shared).toEqual(['run_1']);
  for (const id of [items[1].event.id, items[2].held.id, items[3].held.id, 'failed'])
    expect(await told(id)).toEqual(whole);
  expect(await told('c.pdf')).toEqual(['run', 'run failed', 'only by id']);
  expect(await told('doc_b')).toEqual(['other', 'other failed', 'run', 'run failed']);
  expect(await told('b.pdf')).toEqual(['other', 'other failed', 'namesake', 'run', 'run failed']);
  expect(await told('run_1')).toEqual(['uploaded', 'other', 'other failed', 'run', 'run failed']);

  await api('/erase', { containing: 'a.pdf' });
  expect(await told('a.pdf')).toEqual([]);
  expect(await sql(`select from webhook_inbox.refs where folded = 'a.pdf'`)).toEqual([]);
  expect(await told('uploaded')).toEqual(['uploaded', 'erase']);
});

test.runIf(ON_POSTGRES)(
  'a large run is found at once, and an id of many documents does not run away',
  { tags: 'slow' },
  async () => {
    const { deliver, timeline, told } = await start({ logLevel: 'silent' });
    await deliver('run', 'run.completed', { records: Array.from({ length: 3_000 }, (_, n) => row(n)) });
    expect(await told('2999.pdf')).toEqual(['run']);

    const many = Array.from({ length: 210 }, (_, n) => ({ ...extracted(`m${n}`, `m${n}.pdf`), extraction_id: 'same' }));
    await Promise.all(many.map((data, n) => deliver(`m${n}`, 'extraction.complete', data)));
    expect(await timeline('m7.pdf')).toMatchObject({
      items: [{ event: { dedupeKey: 'm7' } }],
      shared: ['same'],
      truncated: false,
    });
    const all = await timeline('same');
    expect({ count: all.items.length, truncated: all.truncated }).toEqual({ count: 200, truncated: true });
  },
);

test.runIf(ON_POSTGRES)(
  'the command tells of jobs, what they emitted and what operators did, then of bodies',
  { tags: 'slow' },
  async () => {
    const save = { on: 'talonic:extraction.complete', handle: (_, { emit }) => emit('app:saved', {}, { key: 'one' }) };
    const post = { on: 'app:saved', handle: () => Promise.reject(new PermanentError('ERP said \u001b[2Jno')) };
    const { deliver, settled, api, adminUrl, told } = await start({ handlers: { save, post } });
    await deliver('done', 'extraction.complete', extracted('a', 'a.pdf'));
    await deliver('aside', 'job.created', { note: 'see a.pdf' });
    await settled();
    await api('/replay', { handler: 'post', reason: 'ERP is back' });
    const [, emitted] = await settled();
    const alert = expect.stringMatching(/^job.dead:/);
    expect(await told(emitted.eventId)).toEqual(['done', 'saved:one', alert, 'replay', alert]);

    const run = (...args) => runCli(['find', ...args], { cwd: tempFolder(), env: { ...SECRETS, ADMIN_URL: adminUrl } });
    const { stdout } = await run('a.pdf', '--bodies');
    expect(stdout).toMatch(
      /extraction.complete +\d+ +matches a.pdf\n +save: done\n.*app:saved +\d+ +emitted by \d+\n +key: one\n +post: dead \(ERP said .*no\)\n.*job.dead.*caused by \d+\n.*\n.*admin: .*\n[\s\S]*ERP is back\n.*job.dead.*\n.*\n\nOther .*\n.*job.created/,
    );
    expect(stdout).not.toContain('\u001b');
    expect(await run('nothing.pdf')).toMatchObject({
      code: 0,
      stdout: '',
      stderr: expect.stringContaining('--bodies'),
    });
  },
);

test.runIf(ON_POSTGRES)('a released delivery stays in the timeline, at the time it came', async () => {
  const record = z.object({ total: z.number() });
  const strict = await start({ sources: { talonic: talonic({ record }) } });
  await strict.deliver('run', 'run.completed', { records: [row('a')] });
  const { told, api } = await start({ storage: strict.storage });
  const [held] = await api.items('/held');
  await api(`/held/${held.id}/release`, {});

  expect(await told('a.pdf')).toEqual(['held invalid', 'run', 'release']);
});

const old = (key, data) => ({
  source: 'talonic',
  type: 'talonic:job.created',
  key,
  body: talonicBody('job.created', data),
});

/** Stores an event whose refs are left to the indexer. */
const storeUnindexed = (url, { source, type, key, body }) =>
  query(
    url,
    `insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body)
     values (webhook_inbox.id_at(now()), gen_random_uuid(), length($4::bytea), $1, $2, $3, '', $4)`,
    [source, type, key, Buffer.from(body)],
  );

test.runIf(ON_POSTGRES)(
  'what an older build stored is found, and until then the timeline says what it lacks',
  async () => {
    const storage = await emptyStorage();
    const url = storage.databaseUrl;
    await installOldSchema(url);
    await acceptAsOldBuild(url, [old('oldest', { filename: 'Old.pdf' }), old(undefined, { filename: 'old.pdf' })]);
    await acceptAsOldBuild(
      url,
      Array.from({ length: 1_200 }, (_, n) => old(`k${n}`, extracted(n, `${n}.pdf`))),
    );
    await runCli(['migrate'], { cwd: tempFolder(), env: { DATABASE_URL: url } });
    // As a replica would that is in the middle of a step.
    const busy = new pg.Client(url);
    await busy.connect();
    await busy.query('begin; select from webhook_inbox.backfill for update');
    const first = await start({ storage });
    expect(await first.timeline('old.pdf')).toMatchObject({ items: [], unindexed: { before: expect.any(String) } });
    await busy.end();

    const { timeline, told } = await start({ storage });
    await eventually(async () => (await timeline('old.pdf')).unindexed === null);
    expect(await told('old.pdf')).toEqual(['oldest', 'held invalid']);
    expect(await query(url, 'select count(*)::int from webhook_inbox.refs')).toEqual([{ count: 2 + 1_200 * 3 }]);

    await storeUnindexed(url, old('beside', { filename: 'old.pdf' }));
    expect(await told('old.pdf')).toEqual(['oldest', 'held invalid', 'beside']);
    await query(url, `update webhook_inbox.events set body = null, erased_by = 'operator' where dedupe_key = 'oldest'`);
    expect(await told('old.pdf')).toEqual(['held invalid', 'beside']);
  },
);

test.runIf(ON_POSTGRES).each([takeQueued, takeHistory])('an erasure that races with %o leaves no ref', async (take) => {
  const { stop, storage, database } = await start();
  await stop();
  const pool = new pg.Pool({ connectionString: storage.databaseUrl }).on('error', () => {});
  pool.keyring = database.admin.keyring;
  onTestFinished(() => pool.end());
  await storeUnindexed(storage.databaseUrl, old('one', { filename: 'private.pdf' }));
  await pool.query(
    `update webhook_inbox.backfill set before_id = ${take === takeHistory ? '(select max(id) + 1 from webhook_inbox.events)' : null}`,
  );

  let erasure;
  await indexStored(pool, registryWith(), async (sql, sources) => {
    const taken = await take(sql, false, sources);
    expect(taken).toHaveLength(1);
    erasure = pool.query(`update webhook_inbox.events set body = null, erased_by = 'operator'`);
    const waiting = `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
    await eventually(async () => (await pool.query(waiting)).rowCount);
    return taken;
  });
  await erasure;
  expect((await pool.query('select from webhook_inbox.refs')).rows).toEqual([]);
});

test.runIf(ON_POSTGRES)("the manual's statement indexes stored events by a source's new refs", async () => {
  const before = await start();
  await before.deliver('one', 'job.created', { order: 'PO-7', customer: 'c1' });
  await before.stop();
  const sources = { talonic: { ...talonic(), refs: ({ data }) => [data.order, data.customer] } };
  const { sql, told } = await start({ storage: before.storage, sources });
  expect(await told('po-7')).toEqual([]);

  await sql(blocksOf(textOf('docs/operate/find.md'), 'sql')[0]);
  await eventually(async () => (await told('po-7')).length === 1);
});
