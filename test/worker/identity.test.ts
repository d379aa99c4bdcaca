import { expect, test } from 'vitest';
import { checkHandlerList } from '../../src/handlers/check.js';
import { recorder, startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

/** Notes each call in `calls` as the event's key and the idempotency key. */
const payer = (calls, options) => ({
  on: '*',
  handle: ({ dedupeKey }, { idempotencyKey }) => void calls.push([dedupeKey, idempotencyKey]),
  ...options,
});
const warningsOf = ({ logs }) => logs.map(({ msg }) => msg).filter((msg) => msg.includes('formerly'));

test('formerly takes over jobs, history, pause and idempotency keys, and they stay when it is removed', async () => {
  const calls = [];
  const old = await startInbox({ handlers: { pay: payer(calls) } });
  await old.send({ eventId: 'done' });
  await old.settled();
  await old.api('/handlers/pay/pause', {});
  await old.send({ eventId: 'waiting' });
  await old.stop();

  const renamed = await startInbox({
    storage: old.storage,
    handlers: { payBank: payer(calls, { formerly: ['pay'] }) },
  });
  expect((await renamed.api('/status')).body.handlers).toMatchObject([{ name: 'payBank', paused: true, pending: 1 }]);
  expect(warningsOf(renamed)).toEqual([]);
  await renamed.stop();

  const inbox = await startInbox({ storage: old.storage, handlers: { payBank: payer(calls) } });
  await inbox.api('/handlers/payBank/resume', {});
  await inbox.settled();
  expect(await inbox.api.items('/jobs?state=missed&handler=payBank')).toEqual([]);
  await inbox.api('/replay', { state: 'done', handler: 'payBank', containing: '"done"' });
  await inbox.settled();
  expect(calls.map(([key]) => key)).toEqual(['done', 'waiting', 'done']);
  expect(calls[2]).toEqual(calls[0]);
});

test.runIf(ON_POSTGRES)('beside a replica with the old name, each event gets one job', async () => {
  const calls = [];
  const old = await startInbox({ handlers: { pay: payer(calls) } });
  const renamed = await startInbox({ storage: old.storage, handlers: { settle: payer(calls, { formerly: ['pay'] }) } });
  await Promise.all([old.send(), renamed.send()]);

  expect(await old.settled()).toHaveLength(2);
  expect(calls).toHaveLength(2);
});

test.runIf(ON_POSTGRES)(
  'a rename without formerly is pointed out, and adding it later runs nothing twice and changes no key',
  async () => {
    const calls = [];
    const { storage, ...old } = await startInbox({ handlers: { pay: payer(calls) } });
    await old.send({ eventId: 'before' });
    await old.settled();
    await old.api('/handlers/pay/pause', {});
    await old.send({ eventId: 'left waiting' });
    await old.stop();
    const careless = await startInbox({ storage, handlers: { settle: payer(calls) } });
    await careless.send({ eventId: 'between' });
    await eventually(async () => (await careless.api.items('/jobs?state=done')).length === 2);
    expect(warningsOf(careless)).toEqual([expect.stringMatching(/"settle" is new, and "pay".*formerly: \['pay'\]/)]);

    const fixed = { storage, handlers: { settle: payer(calls, { formerly: ['pay'] }) } };
    await expect(startInbox(fixed)).rejects.toThrow('Stop that process first');
    await careless.stop();
    const inbox = await startInbox(fixed);
    await inbox.api('/handlers/settle/resume', {});
    expect(await inbox.settled()).toMatchObject(Array(3).fill({ handler: 'settle', state: 'done' }));
    expect(calls.map(([key]) => key)).toEqual(['before', 'between', 'left waiting']);

    await inbox.api('/replay', { state: 'done', handler: 'settle' });
    await inbox.settled();
    expect(calls.slice(3).sort()).toEqual(calls.slice(0, 3).sort());
  },
);

test.runIf(ON_POSTGRES)(
  'a merge keeps the key of each event and every live job, and misses no delivery meanwhile',
  async () => {
    const calls = [];
    const { storage, ...old } = await startInbox({ handlers: { pay: payer(calls) } });
    for (const eventId of ['both', 'old only']) await old.send({ eventId });
    await old.settled();
    await old.stop();
    const careless = await startInbox({ storage, handlers: { settle: payer(calls) } });
    await careless.api('/replay', { state: 'missed', handler: 'settle', containing: '"both"' });
    await eventually(() => calls.length === 3);
    await careless.api('/handlers/settle/pause', {});
    await careless.send({ eventId: 'cancelled under the old name' });
    await careless.api('/cancel', { handler: 'pay' });
    await careless.api('/handlers/pay/forget', {});
    await careless.stop();

    const receiver = await startInbox({ storage, role: 'receiver' });
    await receiver.sql(`create function stall() returns trigger language plpgsql as 'begin perform pg_sleep(0.5); return null; end';
    create trigger stall after delete on webhook_inbox.handlers execute function stall()`);
    let inbox;
    let sent = 0;
    const starting = startInbox({ storage, handlers: { settle: payer(calls, { formerly: ['pay'] }) } });
    while (!inbox) {
      await receiver.send({ eventId: `meanwhile ${sent++}` });
      inbox = await Promise.race([starting, sleep(20)]);
    }
    await inbox.api('/handlers/settle/resume', {});
    await inbox.api('/replay', { state: 'done', handler: 'settle', containing: '"old only"' });

    await inbox.settled();
    const callsOf = (start) => calls.filter(([key]) => key.startsWith(start));
    expect(callsOf('meanwhile')).toHaveLength(sent);
    expect(callsOf('cancelled')).toHaveLength(1);
    expect(callsOf('old only')).toEqual([callsOf('old only')[0], callsOf('old only')[0]]);
  },
);

test.runIf(ON_POSTGRES)('the strictest live definition decides whether a handler is replayable', async () => {
  const strict = await startInbox({ handlers: { pay: recorder('*', { replayable: false }) } });
  const lenient = await startInbox({ storage: strict.storage, leaseSeconds: 1, handlers: { pay: recorder() } });
  const replay = async () => (await lenient.api('/replay', { state: 'done', handler: 'pay' })).status;
  await lenient.send();
  await lenient.settled();

  expect(await replay()).toBe(409);
  await strict.stop();
  await eventually(async () => (await replay()) === 200);
});

test('names that differ only in case and punctuation cannot run at once', async () => {
  expect(() => checkHandlerList({ 'loan-file': recorder(), loanFile: recorder() })).toThrow(
    'only in case and punctuation',
  );
  expect(() => checkHandlerList({ pay: recorder(), settle: recorder('*', { formerly: ['pay'] }) })).toThrow(
    'both named "pay"',
  );
  if (!ON_POSTGRES) return;
  const { storage } = await startInbox({ handlers: { 'loan-file': recorder() } });
  await expect(startInbox({ storage, handlers: { loanFile: recorder() } })).rejects.toThrow("name: 'loan-file'");
});

test.runIf(ON_POSTGRES)('after a merge, the jobs of a serial key from both names run in order', async () => {
  const serial = { serialKey: () => 'one', retryDelayMs: () => 3_600_000 };
  const failing = recorder('*', { ...serial, handle: () => Promise.reject(new Error('down')) });
  const stuckAt = async (inbox, n) => {
    await inbox.send({ n });
    await eventually(async () => (await inbox.sql('select from webhook_inbox.jobs where attempts = 1')).length === n);
  };
  const { storage, ...old } = await startInbox({ handlers: { pay: failing } });
  await stuckAt(old, 1);
  await old.stop();
  const careless = await startInbox({ storage, handlers: { settle: failing } });
  await stuckAt(careless, 2);
  await careless.send({ n: 3 });
  await careless.stop();

  const settle = recorder('*', { ...serial, formerly: ['pay'] });
  await (await startInbox({ storage, handlers: { settle } })).settled();
  expect(settle.events.map(({ payload }) => payload.n)).toEqual([1, 2, 3]);
});

test('after two renames without formerly, a merge keeps the key under which a job has been tried', async () => {
  const calls = [];
  const { storage, ...first } = await startInbox({ handlers: { pay: payer(calls) } });
  await first.stop();
  await (await startInbox({ storage, handlers: { settle: payer(calls) } })).stop();
  const third = await startInbox({ storage, handlers: { transfer: payer(calls) } });
  await third.send();
  await eventually(async () => (await third.api.items('/jobs?state=done')).length === 1);
  await third.stop();

  const inbox = await startInbox({ storage, handlers: { transfer: payer(calls, { formerly: ['pay', 'settle'] }) } });
  await inbox.api('/replay', { state: 'done', handler: 'transfer' });
  await inbox.settled();
  expect(calls).toEqual([calls[0], calls[0]]);
});
