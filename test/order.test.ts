import { expect, test } from 'vitest';
import { PermanentError, RetryLater } from 'webhook-inbox';
import { recorder, startInbox } from './support/inbox.js';
import { ON_POSTGRES } from './support/storage.js';
import { eventually, sleep } from './support/wait.js';

const serialKey = (event) => event.payload.account;

/** Two replicas on Postgres. The embedded database allows only one. */
async function startReplicas(handlers) {
  const first = await startInbox({ handlers });
  return [first, ON_POSTGRES ? await startInbox({ handlers, storage: first.storage }) : first];
}

test('jobs with one key run one at a time and in order, through retries and across replicas', async () => {
  const busy = new Set();
  const overlaps = [];
  const done = {};
  const handle = async ({ payload: { account, n } }, { attempt }) => {
    if (busy.has(account)) overlaps.push(account);
    busy.add(account);
    await sleep(n % 3);
    busy.delete(account);
    if (n % 9 === 0 && attempt === 1) throw new Error('again');
    done[account] = [...(done[account] ?? []), n];
  };
  const replicas = await startReplicas({ ledger: { on: '*', serialKey, retryDelayMs: () => 20, handle } });
  const accounts = ['a', 'a\0', 'b', 'c', 7];
  const numbers = Array.from({ length: 30 }, (_, n) => n);
  await Promise.all(
    accounts.map(async (account) => {
      for (const n of numbers) await replicas[n % 2].send({ account, n });
    }),
  );

  await replicas[0].settled();
  expect(overlaps).toEqual([]);
  expect(done).toEqual(Object.fromEntries(accounts.map((account) => [account, numbers])));
});

test('a retrying job holds only its own key, and frees it when it dies or is erased', async () => {
  const done = [];
  const handle = ({ dedupeKey }) => {
    if (dedupeKey === 'stuck') throw new Error('again');
    if (dedupeKey === 'doomed') throw new PermanentError();
    done.push(dedupeKey);
  };
  const inbox = await startInbox({
    handlers: { ledger: { on: '*', serialKey, concurrency: 1, retryDelayMs: () => 3_600_000, handle } },
  });
  for (const [eventId, account] of [
    ['stuck', 'a'],
    ['behind', 'a'],
    ['doomed', 'b'],
    ['freed', 'b'],
    ['keyless', undefined],
  ])
    await inbox.send({ eventId, account });

  await eventually(() => done.length === 2);
  expect(done.toSorted()).toEqual(['freed', 'keyless']);
  await inbox.api('/erase', { containing: '"stuck"', force: true });
  await inbox.settled();
  expect(done[2]).toBe('behind');
});

test('a serialKey that throws kills only that job, even when the receiver has no handlers', async () => {
  const ledger = recorder('*', { serialKey: (event) => event.payload.account.id });
  const registered = await startInbox({ handlers: { ledger } });
  await registered.stop();
  const receiver = await startInbox({ storage: registered.storage, role: 'receiver' });
  for (const account of [{ id: 1 }, null, { id: {} }, { id: 1 }]) await receiver.send({ account });
  await receiver.stop();

  const worker = await startInbox({ storage: registered.storage, handlers: { ledger } });
  expect((await worker.settled()).map(({ state }) => state)).toEqual(['done', 'dead', 'dead', 'done']);
});

test('pauseHandler makes all of that handler’s jobs wait, on every replica, and nobody else’s', async () => {
  const calls = [];
  const handle = () => {
    if (calls.push(Date.now()) === 1) throw new RetryLater({ delayMs: 3_000, pauseHandler: true });
  };
  const other = recorder();
  const replicas = await startReplicas({ quota: { on: '*', handle }, other });
  await replicas[0].send();
  await eventually(async () => (await replicas[1].api('/status')).body.handlers.some(({ paused }) => paused));
  await Promise.all(replicas.flatMap((replica) => [replica.send(), replica.send()]));

  await replicas[0].settled();
  expect(calls).toHaveLength(6);
  expect(calls[1] - calls[0]).toBeGreaterThanOrEqual(2_990);
  expect(other.events).toHaveLength(5);
});
