import { expect, onTestFinished, test } from 'vitest';
import { createTestInbox } from 'webhook-inbox/testing';
import saveInvoices from './save-invoices.js';

test('each record of a run becomes an invoice', { timeout: 60_000 }, async () => {
  const inbox = await createTestInbox({ handlers: { saveInvoices } });
  onTestFinished(inbox.stop);

  await inbox.deliver('talonic:run.completed', { data: { records: [{ data: { total_amount: 12.5 } }] } });

  expect(await inbox.drain()).toMatchObject([{ state: 'done' }]);
  expect((await inbox.db.query('select total from sample_invoices')).rows).toEqual([{ total: '12.5' }]);
});
