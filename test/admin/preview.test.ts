import { expect, test } from 'vitest';
import { PermanentError, RetryLater } from 'webhook-inbox';
import { gate, recorder, startInbox } from '../support/inbox.js';
import { eventually } from '../support/wait.js';

/** Previews an action, lets `meanwhile` happen, and then confirms the action. */
async function confirmLate(inbox, verb, request, meanwhile) {
  const { count, actionId, seenAt } = (await inbox.api(`/${verb}`, { ...request, dryRun: true })).body;
  await meanwhile();
  return { counted: count, changed: (await inbox.api(`/${verb}`, { ...request, actionId, seenAt })).body.count };
}

test.each([{ state: 'pending' }, {}])(
  'a cancel leaves the jobs that were replayed after its preview (%j)',
  async (filter) => {
    const handle = ({ payload }) => payload.bad && Promise.reject(new PermanentError('no'));
    const inbox = await startInbox({ handlers: { save: { on: '*', handle } } });
    for (const bad of [true, false]) await inbox.send({ bad });
    await inbox.settled();
    await inbox.api('/handlers/save/pause', {});
    await inbox.send();

    const counts = await confirmLate(inbox, 'cancel', filter, async () => {
      for (const state of ['dead', 'done']) await inbox.api('/replay', { state, handler: 'save' });
    });
    expect(counts).toEqual({ counted: 1, changed: 1 });
  },
);

test('a cancel of pending jobs leaves the timers that came due after its preview', async () => {
  const inbox = await startInbox({ handlers: { remind: recorder('app:*') } });
  await inbox.api('/handlers/remind/pause', {});
  for (const delayMs of [0, 3_600_000])
    await inbox.api('/emit', { type: 'app:due', payload: {}, key: delayMs, delayMs });

  const counts = await confirmLate(inbox, 'cancel', { state: 'pending' }, async () => {
    await inbox.sql(`update webhook_inbox.jobs set not_before = now() + interval '2 ms' where not_before is not null`);
    await eventually(async () => (await inbox.api.items('/jobs?state=pending')).length === 2);
  });
  expect(counts).toEqual({ counted: 1, changed: 1 });
});

test.each([
  ['cancel', { state: 'pending' }],
  ['retry', {}],
])('%s leaves a job that was running at its preview, and waits now', async (verb, filter) => {
  const [started, finish] = [gate(), gate()];
  async function handle() {
    started.open();
    await finish.opened;
    throw new RetryLater({ delayMs: 3_600_000 });
  }
  const inbox = await startInbox({ handlers: { slow: { on: '*', handle } } });
  await inbox.send();
  await started.opened;

  const counts = await confirmLate(inbox, verb, filter, async () => {
    finish.open();
    await eventually(async () => (await inbox.api.items('/jobs?state=pending')).length === 1);
  });
  expect(counts).toEqual({ counted: 0, changed: 0 });
});

test('a cancel of running jobs leaves a job that has started since its preview', async () => {
  const finish = [gate(), gate()];
  let calls = 0;
  const inbox = await startInbox({
    handlers: { save: { on: '*', concurrency: 1, serialKey: () => 'one', handle: () => finish[calls++].opened } },
  });
  await Promise.all([inbox.send(), inbox.send()]);
  await eventually(() => calls === 1);

  const counts = await confirmLate(inbox, 'cancel', { state: 'running' }, async () => {
    finish[0].open();
    await eventually(() => calls === 2);
  });
  expect(counts).toEqual({ counted: 1, changed: 0 });
});
