import { expect, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { recorder, startInbox } from '../support/inbox.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

test("a receiver that has a handler's file does not undo `forget`", async () => {
  const handlers = { old: recorder(), kept: recorder() };
  const receiver = await startInbox({ role: 'receiver', handlers, leaseSeconds: 1 });
  await receiver.send();
  expect((await receiver.api('/handlers/old/forget', {})).body).toMatchObject({ cancelled: 1 });

  const lastHeartbeat = async () =>
    Number(
      (await receiver.sql(`select kept_until from webhook_inbox.subscriptions where handler = 'kept'`))[0].kept_until,
    );
  const before = await lastHeartbeat();
  await eventually(async () => (await lastHeartbeat()) > before);
  await receiver.send();
  expect((await receiver.api.items('/jobs')).map(({ handler }) => handler)).toEqual(['kept', 'kept']);
});

test.runIf(ON_POSTGRES)(
  'a worker makes the jobs that a receiver of 0.2.0 left owing, and a later worker does not',
  async () => {
    const { storage, ...early } = await startInbox();
    await early.sql('insert into webhook_inbox.awaiting_handlers (from_id) values (0)');
    for (const n of [1, 2, 3]) await early.send({ n });
    await early.send({ webhookType: 'other' });

    const first = recorder('portal:extraction', { serialKey: () => 'one' });
    await (await startInbox({ storage, handlers: { first } })).settled();
    const jobs = await (await startInbox({ storage, handlers: { late: recorder() } })).settled();

    expect(first.events.map(({ payload }) => payload.n)).toEqual([1, 2, 3]);
    expect(jobs.map(({ handler }) => handler)).toEqual(['first', 'first', 'first']);
    expect(await early.sql('select from webhook_inbox.awaiting_handlers')).toEqual([]);
  },
);

test.runIf(ON_POSTGRES)("deliveries are accepted while a merge waits for an app's open transaction", async () => {
  const { storage, ...receiver } = await startInbox({
    role: 'receiver',
    handlers: { first: recorder(), second: recorder() },
  });
  const db = await connect(storage.databaseUrl);
  await db.query('begin');
  await createInbox({ ...storage, role: 'worker' }).emit('app:open', {}, { key: 1, db });
  const starting = startInbox({ storage, handlers: { second: recorder('*', { formerly: ['first'] }) } });
  await eventually(() => receiver.waitingFor('relation'));

  expect((await receiver.send()).status).toBe(200);
  await db.query('commit');
  expect((await (await starting).api('/status')).body.handlers).toMatchObject([{ name: 'second' }]);
});

test('status shows a rate limit only while the handler has it', async () => {
  const limitOf = async ({ api }) => (await api('/status')).body.handlers[0].rateLimit;
  const rateLimit = { max: 5, perMs: 60_000 };
  const limited = await startInbox({ handlers: { erp: recorder('*', { rateLimit }) } });
  await limited.send();
  await limited.settled();
  expect(await limitOf(limited)).toEqual(rateLimit);
  await limited.stop();

  expect(await limitOf(await startInbox({ storage: limited.storage, handlers: { erp: recorder() } }))).toBeNull();
});

test('an unknown field of a handler is named at the start, with the nearest known field', async () => {
  const inbox = await startInbox({ handlers: { save: { on: '*', retries: 3, handle() {} } } });
  expect(inbox.logs.map(({ msg }) => msg)).toContain(
    'The handler "save" has a field that the inbox ignores: "retries" is not a field of a handler. Did you mean "maxAttempts"?',
  );
});
