import { describe, expect, test } from 'vitest';
import { gate, startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

/** A serial handler whose first call waits at a gate, and ignores its signal as a slow outside call would. */
async function startWithFirstJobRunning(options = {}, work = () => {}) {
  const first = gate();
  const calls = [];
  const signals = [];
  const pay = {
    on: '*',
    serialKey: ({ payload }) => payload._id,
    async handle({ dedupeKey }, context) {
      signals.push(context.signal);
      if (calls.push(`start ${dedupeKey}`) === 1) await first.opened;
      calls.push(`end ${dedupeKey}`);
      await work(context);
    },
  };
  const inbox = await startInbox({ handlers: { pay }, ...options });
  await inbox.send({ eventId: 'first' });
  await eventually(() => calls.length === 1);
  const [{ eventId }] = await inbox.api.items('/jobs');
  return { inbox, calls, signals, eventId, open: first.open };
}

/** Jobs are claimed oldest first. Once a newer job of another serial key has run, an older job would have started. */
async function runLaterJob({ inbox, calls }, eventId) {
  await inbox.send({ eventId, _id: eventId });
  await eventually(() => calls.includes(`end ${eventId}`));
}

describe('a job that is cancelled while it runs', () => {
  test.each([
    ['returns', () => {}],
    ['writes', ({ db }) => db.query('select')],
    ['throws', () => Promise.reject(new Error('late'))],
  ])('keeps its serial key until its handler %s, and shows the attempt', async (_, work) => {
    const running = await startWithFirstJobRunning({}, work);
    const { inbox, calls, eventId } = running;
    await inbox.api('/cancel', { id: eventId });
    await inbox.send({ eventId: 'second' });
    await runLaterJob(running, 'other');
    expect(calls).not.toContain('start second');

    running.open();
    // Well within the default lease of 30 s.
    await eventually(() => calls.includes('start second'), 15_000);
    const { jobs, attempts } = (await inbox.api(`/events/${eventId}`)).body;
    expect({ jobs, attempts }).toMatchObject({
      jobs: [{ state: 'cancelled', attempts: 1 }],
      attempts: [{ attempt: 1, outcome: 'cancelled' }],
    });
  });

  test('does not run beside its own replay, although its handler goes on for longer than a lease', async () => {
    const running = await startWithFirstJobRunning({ leaseSeconds: 2 });
    const { inbox, calls, eventId } = running;
    await inbox.api('/cancel', { id: eventId });
    await inbox.api('/replay', { id: eventId, state: 'cancelled' });
    const isPastFirstLease = `select from webhook_inbox.attempts where now() > finished_at + interval '2 s'`;
    await eventually(async () => running.signals[0].aborted && (await inbox.sql(isPastFirstLease)).length);
    await runLaterJob(running, 'other');
    running.open();

    await inbox.settled();
    expect(calls.filter((call) => call.endsWith('first'))).toEqual([
      'start first',
      'end first',
      'start first',
      'end first',
    ]);
  });

  test.runIf(ON_POSTGRES)('frees its serial key after a lease if its process is gone', async () => {
    const { inbox, calls } = await startWithFirstJobRunning({ leaseSeconds: 1 });
    await inbox.sql(`update webhook_inbox.jobs set claim = gen_random_uuid()`);
    await inbox.api('/cancel', { handler: 'pay' });
    await inbox.send({ eventId: 'second' });

    await eventually(() => calls.includes('end second'));
    await eventually(
      async () => (await inbox.sql('select from webhook_inbox.attempts where leased_until is not null')).length === 0,
    );
  });
});
