import { expect, test } from 'vitest';
import { saveRecords } from 'webhook-inbox/recipes';
import { startInbox } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';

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

test('NUL and half surrogates become U+FFFD, and a value that does not fit kills the job with no rows', async () => {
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
  const handle = (event, { db }) =>
    save.handle(event, { db: { query: (...query) => ++statements && db.query(...query) } });
  const inbox = await startInbox({ handlers: { save: { ...save, handle } } });
  await inbox.post('talonic', run(Array.from({ length: 50_000 }, (_, total) => ({ vendor: 'v', total }))));

  await inbox.settled(60_000);
  expect(await inbox.sql('select count(*)::int from bills where total = "row"')).toEqual([{ count: 50_000 }]);
  expect(statements).toBeLessThan(10);
});
