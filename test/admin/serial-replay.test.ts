import { expect, test } from 'vitest';
import { RetryLater } from 'webhook-inbox';
import { gate, recorder, startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const request = { state: 'done', handler: 'track' };

async function startTracking(during = (_n) => {}) {
  const runs = [];
  async function handle({ payload: { n } }) {
    await during(n);
    runs.push(n);
  }
  const inbox = await startInbox({ handlers: { track: { on: '*', serialKey: () => 'k', handle } } });
  await inbox.send({ n: 1 });
  await inbox.settled();
  return { inbox, runs };
}

test("a replay of done jobs counts a serial key's running job, and runs it again last", async () => {
  const [started, finish] = [gate(), gate()];
  const { inbox, runs } = await startTracking((n) => {
    if (n !== 2) return;
    started.open();
    return finish.opened;
  });
  await inbox.send({ n: 2 });
  await started.opened;

  for (const dryRun of [true, false]) expect((await inbox.api('/replay', { ...request, dryRun })).body.count).toBe(2);
  finish.open();
  await inbox.settled();
  expect(runs).toEqual([1, 2, 1, 2]);
});

test("a serial key's newest job runs last if it waits for a retry during the replay", async () => {
  let isDown = true;
  const { inbox, runs } = await startTracking((n) => {
    if (n === 2 && isDown) throw new RetryLater({ delayMs: 3_600_000 });
  });
  await inbox.send({ n: 2 });
  await eventually(async () => (await inbox.sql('select from webhook_inbox.attempts')).length === 1);
  isDown = false;

  for (const dryRun of [true, false]) expect((await inbox.api('/replay', { ...request, dryRun })).body.count).toBe(1);
  await inbox.api('/retry', {});
  await inbox.settled();
  expect(runs).toEqual([1, 1, 2]);
});

test('of two operators who saw the same done job, only the first runs it again', async () => {
  const { inbox, runs } = await startTracking();
  const preview = async () => (await inbox.api('/replay', { ...request, dryRun: true })).body;
  const counts = [];

  for (const { actionId, seenAt } of [await preview(), await preview()]) {
    counts.push((await inbox.api('/replay', { ...request, actionId, seenAt })).body.count);
    await inbox.settled();
  }
  expect({ counts, runs }).toEqual({ counts: [1, 0], runs: [1, 1] });
});

test.runIf(ON_POSTGRES)(
  "a replay also takes a serial key's job that finished after the count, so the newest ends last",
  async () => {
    const track = recorder('portal:*', { serialKey: ({ payload }) => payload._id });
    const inbox = await startInbox({ handlers: { track } });
    // It does not have the handler's code.
    const { api } = await startInbox({ storage: inbox.storage, role: 'receiver' });
    const send = (status) => inbox.send({ status }).then(() => inbox.settled());
    const filter = { state: 'done', handler: 'track' };
    await send('Queued');
    const { seenAt, actionId } = (await api('/replay', { ...filter, dryRun: true })).body;
    await send('Processed');
    await api('/replay', { ...filter, seenAt, actionId });

    await inbox.settled();
    expect(track.events.map(({ payload }) => payload.status)).toEqual(['Queued', 'Processed', 'Queued', 'Processed']);
  },
);
