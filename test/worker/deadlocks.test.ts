import { expect, test } from 'vitest';
import { concurrencyAfterDeadlock } from '../../src/worker/outcomes.ts';
import { gate, sendBacklog, startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';

test.runIf(ON_POSTGRES)(
  'batches that deadlock with each other go on one at a time, and the deadlock is on record',
  async () => {
    const bothHaveALock = gate();
    let calls = 0;
    let locks = 0;
    let running = 0;
    const runningAtStart = [];
    const totals = {
      on: '*',
      batchSize: 5,
      concurrency: 2,
      setup: ({ db }) => db.query('create table totals as select generate_series(0, 1) as customer, 0 as total'),
      async handleBatch(events, { db }) {
        const add = (customer) =>
          db.query('update totals set total = total + $2 where customer = $1', [customer, events.length]);
        const first = calls++ % 2;
        runningAtStart.push(running++);
        try {
          await add(first);
          if (++locks === 2) bothHaveALock.open();
          await bothHaveALock.opened;
          await add(1 - first);
        } finally {
          running--;
        }
      },
    };
    const inbox = await startInbox({ handlers: { totals } });
    await sendBacklog(inbox, 'totals', 100);

    const jobs = await inbox.settled();
    expect(new Set(jobs.map(({ state, attempts }) => `${state} ${attempts}`))).toEqual(new Set(['done 1']));
    expect(await inbox.sql('select total from totals')).toEqual([{ total: 100 }, { total: 100 }]);
    // The batch that won the deadlock may start one more call before the worker hears of the batch that lost.
    expect(new Set(runningAtStart.slice(3))).toEqual(new Set([0]));
    expect(await inbox.sql('select name from webhook_inbox.handlers where deadlocked_at is not null')).toEqual([
      { name: 'totals' },
    ]);
  },
);

test('the concurrency returns while no deadlock follows', () => {
  const after = (seconds) => concurrencyAfterDeadlock(10, seconds * 1000);
  expect({ 0: after(0), 30: after(30), 90: after(90), 3600: after(3600) }).toEqual({ 0: 1, 30: 2, 90: 8, 3600: 10 });
});
