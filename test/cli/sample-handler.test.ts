import { expect, test } from 'vitest';
import saveInvoices from '../../templates/save-invoices.js';
import { startInbox } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';

const run = (...rows) => talonicBody('run.completed', { records: rows.map((data) => ({ data })) });

test("init's sample handler shares no table with a handler or an app that has its own invoices", async () => {
  const own = {
    on: 'talonic:run.completed',
    setup: ({ db }) => db.query('create table if not exists invoices (event_id text, total numeric)'),
    handle: ({ id }, { db }) => db.query('insert into invoices values ($1, $2)', [id, 12]),
  };
  const inbox = await startInbox({ handlers: { saveInvoices, own } });
  await inbox.post('talonic', run({ total_amount: 12 }, { total_amount: null }));
  await inbox.settled();

  expect(await inbox.sql('select total from invoices')).toEqual([{ total: '12' }]);
  expect(await inbox.sql('select total from sample_invoices order by row_index')).toEqual([
    { total: '12' },
    { total: null },
  ]);
});

test("init's sample handler fails, and saves no null, when the total has another name", async () => {
  const inbox = await startInbox({ handlers: { saveInvoices } });
  await inbox.post('talonic', run({ total: 12 }));

  expect(await inbox.settled()).toMatchObject([{ state: 'dead' }]);
  expect(await inbox.sql('table sample_invoices')).toEqual([]);
});
