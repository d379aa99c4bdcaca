import { expect, test } from 'vitest';
import { outcomeOfCrash } from '../../src/worker/outcomes.ts';
import { startInbox } from '../support/inbox.js';

test('batch jobs that were lost in two crashes run in batches, one call at a time', async () => {
  const sizes = [];
  let running = 0;
  let mostRunning = 0;
  const rows = {
    on: '*',
    async handleBatch(events, { db }) {
      mostRunning = Math.max(mostRunning, ++running);
      await db.query('select');
      sizes.push(events.length);
      running--;
    },
  };
  const inbox = await startInbox({ handlers: { rows } });
  await inbox.api('/handlers/rows/pause', {});
  await Promise.all(Array.from({ length: 101 }, () => inbox.send()));
  // As a process that is killed leaves them, after an earlier crash has halved their batches.
  await inbox.sql(
    `update webhook_inbox.jobs set state = 'running', claim = gen_random_uuid(), crashes = 1, batch_limit = 50`,
  );
  await inbox.stop();

  const restarted = await startInbox({ storage: inbox.storage, handlers: { rows }, leaseSeconds: 2 });
  await restarted.api('/handlers/rows/resume', {});
  await restarted.settled();
  expect({ sizes, mostRunning }).toEqual({ sizes: [1, 25, 25, 25, 25], mostRunning: 1 });
});

test('when a batch of suspects crashes too, each of its jobs next runs alone', () => {
  const job = {
    attempts: 0,
    crashes: 2,
    hasSerialKey: false,
    batchLimit: 25,
    maxAttempts: 16,
    batchSize: 100,
    alone: false,
  };
  expect(outcomeOfCrash(job)).toMatchObject({ state: 'suspect', batchLimit: 1, attempts: 0 });
});
