import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { sendgrid, twilio } from '../../src/index.js';
import { createTestInbox } from '../../src/testing/index.js';
import { startMock } from '../support/inbox.js';
import { logged } from '../support/project.js';
import { post, talonicBody } from '../support/sender.js';
import { tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { followPage } from './follow.js';
import { examplesOf, linkPackages, tablesAfter, tablesOf } from './pages.js';

const follow = (guide, options?) => followPage(`docs/guides/${guide}.md`, options);

/** A service that takes every POST. `calls` has each body, with its idempotency key. */
async function startOtherService() {
  const calls = [];
  const { url } = await startMock(async (request, response) => {
    calls.push({ key: request.headers['idempotency-key'], body: await json(request) });
    response.end();
  });
  return { url, calls };
}

test('write a handler: rows are saved, and the CRM hears of the missed events too', async () => {
  const { url, calls } = await startOtherService();
  const { project, service } = await follow('write-a-handler', { variables: { CRM_URL: url } });

  const sql = await tablesAfter(6, project, service);
  expect(await sql('select status from documents')).toEqual([{ status: 'Processed' }, { status: 'Processed' }]);
  expect(calls).toMatchObject(Array(3).fill({ body: { status: 'Processed' } }));
  expect(new Set(calls.map(({ key }) => key)).size).toBe(3);
});

test('check your own fields: the released delivery is saved with its null', async () => {
  const { project, service } = await follow('check-fields');
  const sql = await tablesAfter(1, project, service);
  expect(await sql('select row_index, total from sample_invoices')).toEqual([{ row_index: 0, total: null }]);
});

test('debug a handler: the replayed job reads the vendor', async () => {
  const { service } = await follow('debug');
  await eventually(() => logged(service, 'read a vendor').length > 0);
  expect(logged(service, 'read a vendor')).toMatchObject([{ vendor: 'Example Supplies' }]);
}, 180_000);

test('test a handler: the example test passes against the example handler', async () => {
  const handler = 'handlers/track-documents.ts';
  await follow('testing', { files: { [handler]: examplesOf('docs/guides/write-a-handler.md')[handler] } });
});

test('change a table: the old row gets its currency, and is not doubled', async () => {
  const { project, service } = await follow('change-a-table');
  const sql = await tablesAfter(1, project, service);
  expect(await sql('select row_index, total, currency from sample_invoices')).toEqual([
    { row_index: 0, total: '1280.5', currency: 'EUR' },
  ]);
});

test('a tunnel: doctor accepts the address, and stores nothing', async () => {
  const { service } = await follow('tunnel');
  expect(await service.api.items('/events')).toEqual([]);
});

test('alerts: the chat and the mail service hear of the held delivery', async () => {
  const [chat, mail] = [await startOtherService(), await startOtherService()];
  // The page adds the second handler after its only delivery, so this test sends another.
  const { project, service } = await follow('alerts', { variables: { CHAT_URL: chat.url, MAIL_URL: mail.url } });
  const text = expect.stringContaining('The source `portal` has 1 new held delivery: `invalid`.');
  await eventually(() => chat.calls.length === 1);
  expect(chat.calls).toMatchObject([{ body: { text } }]);

  await service.kill('SIGTERM');
  await post((await project.serve()).url, 'portal', 'not JSON either');
  await eventually(() => mail.calls.length === 1);
  expect(mail.calls).toMatchObject([{ body: { subject: 'webhook-inbox: 1 problem needs attention', text } }]);
});

test('a workflow: every invoice reaches the ERP, even if its number is repeated or missing', async () => {
  const { url, calls } = await startOtherService();
  const { service } = await follow('workflows', { variables: { ERP_URL: url } });
  await eventually(() => logged(service, 'time to check the payment').length === 1);
  const records = ['7', '7', null, null, undefined].map((number, total) => ({
    data: { invoice_number: number, total_amount: total },
  }));
  await post(service.url, 'talonic', talonicBody('run.completed', { records }));

  await eventually(async () => (await service.api.items('/jobs?handler=post-to-erp&state=done')).length === 6);
  expect(calls.map(({ body }) => body).sort((a, b) => a.total - b.total)).toEqual([
    { number: '7', total: 0 },
    { number: '7', total: 1 },
    { number: null, total: 2 },
    { number: null, total: 3 },
    { number: null, total: 4 },
    { number: '1042', total: 1280.5 },
  ]);
  expect(await service.api.items('/held')).toEqual([]);
});

test('batches: a replay adds no second row', async () => {
  const { project, service } = await follow('batches');
  const done = async () => (await service.api.items('/jobs?state=done')).length === 1;
  await eventually(done);
  expect((await service.api('/replay', { state: 'done', handler: 'log-statuses' })).body.count).toBe(1);
  await eventually(done);

  const sql = await tablesOf(project, service);
  expect(await sql('select status from status_log')).toEqual([{ status: 'Processed' }]);
});

test('groups: the set is saved under its source, kind and id', async () => {
  const { project, service } = await follow('groups');
  const sql = await tablesAfter(1, project, service);
  expect(await sql('select * from form_sets')).toEqual([
    { id: 'portal/extraction/zip-17', statuses: ['Processed', 'Processed'] },
  ]);
});

test('a preset: the sample reaches the handler', async () => {
  const { service } = await followPage('docs/senders/presets.md', { variables: { STRIPE_WEBHOOK_SECRET: 'whsec_1' } });
  await eventually(() => logged(service, 'invoice paid').length === 1);
});

test('lists from SendGrid and Twilio: an item that comes again is handled once, and equal items without ids are kept apart', async () => {
  const cwd = tempFolder(examplesOf('docs/senders/presets.md'));
  linkPackages(cwd);
  const load = async (name) => (await import(`${cwd}/handlers/${name}.ts`)).default;
  const inbox = await createTestInbox({
    databaseUrl: process.env.TEST_DATABASE_URL,
    sources: { sendgrid: sendgrid(), twilio: twilio() },
    handlers: {
      mail: await load('split-mail-events'),
      twilio: await load('split-twilio-events'),
      items: { on: 'app:*', handle() {} },
    },
  });
  onTestFinished(inbox.stop);
  const send = (source, items) => inbox.deliverRaw(source, JSON.stringify(items));
  const [mail, message] = [(id?) => ({ event: 'open', sg_event_id: id }), (id?) => ({ type: 'sent', id })];
  for (const ids of [
    ['a', 'b'],
    ['b', 'c', undefined, undefined],
  ]) {
    await send(
      'sendgrid',
      ids.map((id) => mail(id)),
    );
    await send(
      'twilio',
      ids.map((id) => message(id)),
    );
  }

  const handled = (await inbox.drain()).filter(({ handler, state }) => handler === 'items' && state === 'done');
  expect(handled.map(({ type }) => type).sort()).toEqual([
    ...Array(5).fill('app:mail.open'),
    ...Array(5).fill('app:twilio.sent'),
  ]);
});
