import { expect, test, vi } from 'vitest';
import { createInbox, PermanentError, RetryLater } from 'webhook-inbox';
import { gate, recorder, sendBacklog, startInbox } from '../support/inbox.js';
import { KEYS } from '../support/sender.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

const serialKey = (event) => event.payload.account;

/** Two replicas on Postgres. The embedded database allows only one. */
async function startReplicas(handlers) {
  const first = await startInbox({ handlers });
  return [first, ON_POSTGRES ? await startInbox({ handlers, storage: first.storage }) : first];
}

test('jobs with one serial key run one at a time and in order, through retries and across replicas', async () => {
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

test('a retrying job blocks only its own serial key, until it fails permanently or is erased', async () => {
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

test('a serialKey that throws fails only that job, even when the receiver has no handlers', async () => {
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

test('a replayed job runs before a newer one that already had its serial key', async () => {
  const track = recorder('*', { serialKey });
  const inbox = await startInbox({ handlers: { track } });
  await inbox.send({ account: 'a', status: 'Queued' });
  await inbox.settled();
  await inbox.api('/handlers/track/pause', {});
  await inbox.send({ account: 'a', status: 'Processed' });
  await eventually(async () => (await inbox.sql(`select from webhook_inbox.jobs where state = 'front'`)).length === 1);
  await inbox.api('/replay', { state: 'done', handler: 'track' });
  await inbox.api('/handlers/track/resume', {});

  await inbox.settled();
  expect(track.events.map(({ payload }) => payload.status)).toEqual(['Queued', 'Queued', 'Processed']);
});

test.runIf(ON_POSTGRES)(
  'a replay of 2,490 jobs on 830 keys runs each key in order, on two replicas',
  { tags: 'slow' },
  async () => {
    const track = recorder('*', { serialKey });
    const [inbox] = await startReplicas({ track });
    await sendBacklog(inbox, 'track', 2_490, (n) => ({ account: n % 830 }));
    await inbox.settled(60_000);
    const idsByKey = () => {
      const ids = {};
      for (const { id, payload } of track.events.splice(0))
        ids[payload.account] = [...(ids[payload.account] ?? []), id];
      return ids;
    };
    const first = idsByKey();

    let cursor;
    do cursor = (await inbox.api('/replay', { state: 'done', handler: 'track', cursor })).body.nextCursor;
    while (cursor);
    await inbox.settled(60_000);
    expect(idsByKey()).toEqual(first);
    expect(
      Object.values(first).filter((ids) => ids.length === 3 && String(ids) === String(ids.toSorted())),
    ).toHaveLength(830);
  },
);

test("a timer takes its place among a key's jobs when it comes due", async () => {
  const set = {
    on: 'portal:*',
    handle(_event, { emit }) {
      emit('app:remind', 'remind', { delayMs: 300 });
      emit('app:paid', 'paid');
    },
  };
  const track = recorder('app:*', { serialKey: () => 'one' });
  const inbox = await startInbox({ handlers: { set, track } });
  await inbox.api('/handlers/track/pause', {});
  await inbox.send();
  await eventually(async () => (await inbox.api.items('/jobs?handler=track&state=pending')).length === 2);
  await inbox.api('/handlers/track/resume', {});

  await inbox.settled();
  expect(track.events.map(({ payload }) => payload)).toEqual(['paid', 'remind']);
});

test.runIf(ON_POSTGRES)(
  "an event that an app's transaction commits late runs before the next event of its key",
  async () => {
    const track = recorder(['app:*', 'portal:*'], { serialKey: () => 'one' });
    const inbox = await startInbox({ handlers: { track } });
    const db = await connect(inbox.storage.databaseUrl);
    const polls = vi.spyOn(inbox.database.queue, 'query');
    const pollsSent = () => polls.mock.calls.filter(([text]) => String(text).includes('find_due_work')).length;

    await db.query('begin');
    await createInbox({ ...inbox.storage, keys: KEYS }).emit('app:late', {}, { key: 1, db });
    // These polls cannot see the event, and must not move the worker's position past it.
    const before = pollsSent();
    await eventually(() => pollsSent() >= before + 3);
    await db.query('commit');
    await inbox.send();

    await inbox.settled();
    expect(track.events.map(({ type }) => type)).toEqual(['app:late', 'portal:extraction']);
  },
);

test.runIf(ON_POSTGRES)('when a deploy adds serialKey, a job that the old replica gives back runs first', async () => {
  const started = gate();
  function hang(_event, { signal }) {
    started.open();
    return new Promise((resolve) => signal.addEventListener('abort', resolve));
  }
  const old = await startInbox({ handlers: { save: { on: 'portal:*', handle: hang } } });
  await old.send({ n: 1 });
  await started.opened;
  const save = recorder('portal:*', { serialKey: () => 'one' });
  const next = await startInbox({ storage: old.storage, handlers: { save } });
  // The new replica's polls move its position past the running job.
  await sleep(1_000);

  await old.stop();
  await next.send({ n: 2 });
  await next.settled();
  expect(save.events.map(({ payload }) => payload.n)).toEqual([1, 2]);
});
