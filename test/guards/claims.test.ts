// Promise 3: a worker whose job was taken over changes nothing, even before it has noticed.
import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { effectsOf, gate, startInbox, withEffects, writeEffect } from '../support/inbox.js';
import { eventually } from '../support/wait.js';

/** Starts a job, and gives it to an imaginary replica while its handler waits. The handler then does `work`. */
async function takeOver(work, settings = {}) {
  const { open, opened } = gate();
  const started = gate();
  const slow = withEffects({
    async handle(_event, context) {
      started.open(context);
      await opened;
      await work(context);
    },
  });
  const inbox = await startInbox({ handlers: { slow }, ...settings });
  await inbox.send();
  const { signal } = await started.opened;
  const claim = randomUUID();
  await inbox.sql(`update webhook_inbox.jobs set claim = $1, due_at = now() + interval '1 hour'`, [claim]);
  return { inbox, claim, signal, finish: open };
}

test.each([
  ['returns', () => {}],
  ['writes', ({ db }) => writeEffect(db)],
  ['emits', ({ emit }) => emit('app:next', {})],
  ['throws', () => Promise.reject(new Error('late'))],
])('a handler that %s after its job was taken over changes nothing', async (_, work) => {
  const { inbox, claim, finish } = await takeOver(work, { shutdownSeconds: 20 });
  finish();
  // Stopping waits until the end of the attempt has gone to the database.
  await inbox.stop();

  const after = await startInbox({ storage: inbox.storage });
  expect({
    jobs: await after.sql('select state::text, claim, attempts from webhook_inbox.jobs'),
    events: (await after.api.items('/events')).length,
    effects: await effectsOf(after),
  }).toEqual({ jobs: [{ state: 'running', claim, attempts: 0 }], events: 1, effects: [] });
});

test('the signal of a job that was taken over aborts at the next renewal of its lease', async () => {
  const { signal, finish } = await takeOver(() => {}, { leaseSeconds: 1 });
  await eventually(() => signal.aborted);
  finish();

  expect(signal.reason.name).toBe('AbortError');
});
