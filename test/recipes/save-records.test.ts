import { expect, test } from 'vitest';
import { saveRecords } from 'webhook-inbox/recipes';
import { startInbox } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';

const run = (rows) => talonicBody('run.completed', { records: rows.map((data) => ({ data })) });
const columns = { 'Vendor "name"': 'text', total: 'numeric', extra: 'jsonb' };
const map = ({ data }) => ({ 'Vendor "name"': data.vendor, total: data.total, extra: data.extra });

test('rows land in the table, and a replay updates them in place', async () => {
  let mapping = map;
  const inbox = await startInbox({
    handlers: { save: saveRecords({ table: 'public.Bills', columns, map: (record) => mapping(record) }) },
  });
  await inbox.post(
    'talonic',
    run([
      { vendor: "O'Neil", total: 1.5 },
      { vendor: 'b', total: null },
    ]),
  );
  await inbox.post('talonic', run([]));
  const table = () => inbox.sql('select "row", "Vendor ""name""" as vendor, total from "Bills" order by 1');

  expect(await inbox.settled()).toMatchObject([{ state: 'done' }, { state: 'done' }]);
  expect(await table()).toEqual([
    { row: 0, vendor: "O'Neil", total: '1.5' },
    { row: 1, vendor: 'b', total: null },
  ]);
  mapping = ({ data }) => data.total && { total: data.total * 2 };
  await inbox.api('/replay', { state: 'done', handler: 'save' });
  await inbox.settled();
  expect(await table()).toEqual([{ row: 0, vendor: "O'Neil", total: '3' }]);
});

test('NUL and half surrogates become U+FFFD, and a value that does not fit fails the job and writes no rows', async () => {
  const inbox = await startInbox({ handlers: { save: saveRecords({ table: 'bills', columns, map }) } });
  await inbox.post('talonic', run([{ vendor: 'a\0b\ud835 📄 \\u0000', extra: { 'k\0': ['\udc00'] } }]));
  await inbox.post('talonic', run([{ total: 1 }, { total: 'n/a' }]));

  expect(await inbox.settled()).toMatchObject([
    { state: 'done' },
    { state: 'dead', attempts: 1, message: expect.stringContaining('"n/a"') },
  ]);
  expect(await inbox.sql('select "Vendor ""name""" as vendor, extra from bills')).toEqual([
    { vendor: 'a\ufffdb\ufffd 📄 \\u0000', extra: { 'k\ufffd': ['\ufffd'] } },
  ]);
});

test('50,000 rows go in a few statements', async () => {
  const save = saveRecords({ table: 'bills', columns, map });
  let statements = 0;
  const handle = (event, { db, handler }) =>
    save.handle(event, { handler, db: { query: (...query) => ++statements && db.query(...query) } });
  const inbox = await startInbox({ handlers: { save: { ...save, handle } } });
  await inbox.post('talonic', run(Array.from({ length: 50_000 }, (_, total) => ({ vendor: 'v', total }))));

  await inbox.settled(60_000);
  expect(await inbox.sql('select count(*)::int from bills where total = "row"')).toEqual([{ count: 50_000 }]);
  expect(statements).toBeLessThan(10);
});

const asIs = ({ data }) => data;

test('a column that a row does not set gets its default, and a replay leaves what was set by hand', async () => {
  const columns = { total: 'int', approved: 'boolean not null default false' };
  const inbox = await startInbox({ handlers: { save: saveRecords({ table: 'point', columns, map: asIs }) } });
  await inbox.post('talonic', run([{ total: 1, approved: true }, { total: 2 }, { total: null }, {}]));
  const approved = async () =>
    (await inbox.sql('select approved from point order by "row"')).map((row) => row.approved);

  expect(await inbox.settled()).toMatchObject([{ state: 'done' }]);
  expect(await approved()).toEqual([true, false, false, false]);
  await inbox.sql('update point set approved = true where total = 2');
  await inbox.api('/replay', { state: 'done', handler: 'save' });
  expect(await inbox.settled()).toMatchObject([{ state: 'done' }]);
  expect(await approved()).toEqual([true, true, false, false]);
});

test('two handlers keep their own rows in one table, through replays and a rename', async () => {
  const saving = (kind, wanted, options) =>
    saveRecords({ table: 'bills', columns: { kind: 'text' }, map: ({ data }) => wanted(data) && { kind }, ...options });
  const large = saving('large', ({ total }) => total > 5);
  const first = await startInbox({ handlers: { all: saving('any', () => true), large } });
  await first.post('talonic', run([{ total: 1 }, { total: 9 }]));
  await first.settled();
  await first.stop();

  const every = saving('any', () => true, { formerly: ['all'] });
  const inbox = await startInbox({ storage: first.storage, handlers: { every, large } });
  for (const handler of ['every', 'large']) await inbox.api('/replay', { state: 'done', handler });
  expect(await inbox.settled()).toMatchObject([{ state: 'done' }, { state: 'done' }]);
  expect(await inbox.sql('select "row", kind from bills order by 1, 2')).toEqual([
    { row: 0, kind: 'any' },
    { row: 1, kind: 'any' },
    { row: 1, kind: 'large' },
  ]);
});

test.each([
  ['saved_by in its key', 'saved_by text, primary key (event_id, "row", saved_by)'],
  ['a key of event and row', 'primary key (event_id, "row")'],
])('after a late formerly, a replay updates the rows of a table with %s in place', async (_kind, key) => {
  const setup = ({ db }) => db.query(`create table if not exists bills (event_id text, "row" int, total int, ${key})`);
  const saving = (factor, options) =>
    saveRecords({ table: 'bills', setup, map: ({ data }) => ({ total: data.total * factor }), ...options });
  let storage;
  for (const [name, total] of Object.entries({ old: 1, renamed: 2 })) {
    const inbox = await startInbox({ storage, handlers: { [name]: saving(1) } });
    if (storage) await inbox.api('/handlers/old/forget', {});
    await inbox.post('talonic', run([{ total }]));
    await inbox.settled();
    await inbox.stop();
    storage = inbox.storage;
  }

  const inbox = await startInbox({ storage, handlers: { renamed: saving(10, { formerly: ['old'] }) } });
  await inbox.api('/replay', { state: 'done', handler: 'renamed' });
  expect(await inbox.settled()).toMatchObject([{ state: 'done' }, { state: 'done' }]);
  expect(await inbox.sql('select total from bills order by 1')).toEqual([{ total: 10 }, { total: 20 }]);

  // 0.2.0 saved a job that was still waiting at the time of the late `formerly` under the oldest name.
  await inbox.sql(`update webhook_inbox.record_writers set handler = 'old'`);
  if (key.includes('saved_by')) await inbox.sql(`update bills set saved_by = 'old'`);
  await inbox.api('/replay', { state: 'done', handler: 'renamed' });
  expect(await inbox.settled()).toMatchObject([{ state: 'done' }, { state: 'done' }]);
  expect(await inbox.sql('select from bills')).toHaveLength(2);
});

test('a table keyed by event and row gets new columns, and a second handler is told how to share it', async () => {
  const earlier = { on: 'portal:*', handle() {} };
  earlier.setup = ({ db }) =>
    db.query('create table bills (event_id text, "row" int, total int, primary key (event_id, "row"))');
  const saving = (note) =>
    saveRecords({ table: 'bills', columns: { total: 'int', note: 'text' }, map: ({ data }) => ({ ...data, note }) });
  const inbox = await startInbox({ handlers: { earlier, a: saving('a'), b: saving('b') } });
  await inbox.post('talonic', run([{ total: 1 }]));

  const [dead, done] = (await inbox.settled()).sort((x, y) => x.state.localeCompare(y.state));
  expect([dead.state, done.state]).toEqual(['dead', 'done']);
  expect(await inbox.sql('select total, note from bills')).toEqual([{ total: 1, note: done.handler }]);

  await inbox.sql(/alter table .*?'(?=,)/.exec(dead.message)[0]);
  await inbox.sql('alter table bills drop constraint bills_pkey, add primary key (event_id, "row", saved_by)');
  await inbox.api('/replay', { state: 'dead' });
  await inbox.api('/replay', { state: 'done', handler: done.handler });
  await inbox.settled();
  expect(await inbox.sql('select note from bills order by 1')).toEqual([{ note: 'a' }, { note: 'b' }]);
});

test('what only Postgres can refuse is traced to its row, among more than one statement holds', async () => {
  const columns = { id: 'uuid', total: 'int check (total >= 0)', name: "text not null default ''" };
  const save = saveRecords({ table: 'bills', columns, map: asIs, maxAttempts: 1 });
  const inbox = await startInbox({ handlers: { save } });
  const rows = Array.from({ length: 10_400 }, (_, row) => ({ total: row, id: row === 10_123 ? 'x' : null }));
  await inbox.post('talonic', run(rows));
  for (const row of [{ total: -1 }, { name: null }, { totl: 1 }, { row: 7 }])
    await inbox.post('talonic', run([{}, row]));

  expect((await inbox.settled(60_000)).map(({ message }) => message)).toEqual([
    expect.stringContaining('Row 10123, column "id" (uuid) of bills: Postgres refuses "x"'),
    expect.stringMatching(/^Row 1 of bills.*bills_total_check/s),
    expect.stringContaining('Row 1, column "name"'),
    expect.stringContaining('not a column of bills. Did you mean "total"?'),
    expect.stringContaining('"row", which saveRecords sets itself'),
  ]);
  expect(await inbox.sql('select from bills')).toEqual([]);
});

test.runIf(ON_POSTGRES)('a table without the key stops the start', async () => {
  const setup = ({ db }) => db.query('create table bills (event_id text, "row" int)');
  await expect(startInbox({ handlers: { save: saveRecords({ table: 'bills', map, setup }) } })).rejects.toThrow(
    'unique together',
  );
});
