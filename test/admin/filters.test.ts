import { expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { recorder, startInbox } from '../support/inbox.js';
import { startErp } from './seed.js';

test('the filters for type and actor ignore letter case, unless it tells two types apart', async () => {
  const inbox = await startErp([], { handlers: { save: recorder() } });
  for (const type of ['Invoice.Paid', 'note', 'Note']) await inbox.send({ id: type, type });
  await inbox.api('/handlers/save/pause', {});
  const typesFor = async (type) => (await inbox.api.items(`/events?type=${type}`)).map((event) => event.type);

  expect(await typesFor('ERP:invoice.*')).toEqual(['erp:Invoice.Paid']);
  expect(await typesFor('Note')).toEqual(['erp:Note']);
  expect(await typesFor('NOTE')).toEqual(['erp:Note', 'erp:note']);
  expect(await inbox.api.items('/audit?actor=ADMIN')).toMatchObject([{ actor: 'admin' }]);
  expect(await inbox.api.items('/audit?actor=adm')).toEqual([]);
});

test("the filter of dead jobs matches an error's class, and a replay takes the same jobs", async () => {
  class VendorError extends PermanentError {
    name = 'VendorError';
  }
  const handle = ({ payload }) => Promise.reject(payload.known ? new PermanentError('no') : new VendorError('no'));
  const inbox = await startInbox({ handlers: { save: { on: 'portal:*', handle } } });
  for (const known of [true, false, false]) await inbox.send({ known });
  await inbox.settled();

  expect(await inbox.api.items('/dead?message=vendorerror')).toMatchObject([{ count: 2, message: 'no' }]);
  expect((await inbox.api('/replay', { message: 'vendorerror', dryRun: true })).body.count).toBe(2);
});

test('a job that dies again is counted under its new message', async () => {
  let message = 'first';
  const handle = () => Promise.reject(new PermanentError(message));
  const inbox = await startInbox({ handlers: { save: { on: 'portal:*', handle } } });
  await Promise.all([1, 2, 3].map(() => inbox.send()));
  const [{ eventId }] = await inbox.settled();
  message = 'second';
  await inbox.api('/replay', { id: eventId });
  await inbox.settled();

  const groups = await inbox.api.items('/dead');
  expect(groups).toMatchObject([
    { message: 'first', count: 2 },
    { message: 'second', count: 1 },
  ]);
  expect(await inbox.api.items(`/jobs?messageHash=${groups[1].messageHash}`)).toMatchObject([{ eventId }]);
});

test('an age counts from the preview, so a later confirmation takes no more', async () => {
  const inbox = await startInbox();
  await inbox.sql(
    `insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body)
     select webhook_inbox.id_at(now() - minutes * interval '1 minute'), gen_random_uuid(), 2, 'portal', 'portal:a', minutes, '', '{}'
     from unnest(array[65, 75]) minutes`,
  );
  const seenAt = new Date(Date.now() - 600_000).toISOString();

  expect((await inbox.api('/erase', { until: '1h', seenAt })).body.count).toBe(1);
});
