// Promise 4: a serial key has one holder, and is handed on however its holder ends.
import { expect, test } from 'vitest';
import { PermanentError } from '../../src/index.ts';
import { gate, startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { race } from './race.js';

const BEHIND = `select from webhook_inbox.jobs where state = 'behind'`;

/** The first job waits until `fail(error)` is called. All jobs have one serial key. */
async function startWithHolder() {
  const { open, opened } = gate();
  const started = [];
  const ordered = {
    on: '*',
    serialKey: () => 'one',
    retryDelayMs: () => 3_600_000,
    async handle({ dedupeKey }) {
      if (started.push(dedupeKey) === 1) throw await opened;
    },
  };
  const inbox = await startInbox({ handlers: { ordered } });
  await inbox.send({ eventId: 'holder' });
  await eventually(() => started.length === 1);
  return { inbox, started, fail: open };
}

async function sendWaiting(inbox, eventIds) {
  for (const eventId of eventIds) await inbox.send({ eventId });
  await eventually(async () => (await inbox.sql(BEHIND)).length === eventIds.length);
}

test('cancelling a job that waits for a serial key leaves the key with its holder', async () => {
  const { inbox, started, fail } = await startWithHolder();
  await sendWaiting(inbox, ['cancelled', 'last']);
  const [, { id }] = await inbox.api.items('/events');

  expect((await inbox.api('/cancel', { id })).body).toMatchObject({ count: 1 });
  expect(await inbox.sql(BEHIND)).toHaveLength(1);
  fail(new PermanentError());
  await inbox.settled();
  expect(started).toEqual(['holder', 'last']);
});

test('the database refuses a second holder of a serial key', async () => {
  const { inbox } = await startWithHolder();
  await sendWaiting(inbox, ['second']);

  await expect(inbox.sql(`update webhook_inbox.jobs set state = 'front' where state = 'behind'`)).rejects.toThrow(
    'one_holder_per_serial_key',
  );
});

/** Resolves when the new job has been put behind the holder, or has started. */
const sendNext = (inbox, started) => async (client) => {
  await inbox.send({ eventId: 'next' });
  await eventually(async () => started.includes('next') || (await client.query(BEHIND)).rowCount === 1);
};

test.runIf(ON_POSTGRES)(
  'a job that comes while the holder of its serial key is being marked dead still runs',
  async () => {
    const { inbox, started, fail } = await startWithHolder();
    await race(inbox.storage, {
      change: 'update on webhook_inbox.jobs',
      condition: `new.state = 'dead'`,
      first: () => fail(new PermanentError()),
      second: sendNext(inbox, started),
    });

    await inbox.settled();
    expect(started).toEqual(['holder', 'next']);
  },
);

test.runIf(ON_POSTGRES)(
  'a job that comes while the holder of its serial key is being cancelled still runs',
  async () => {
    const { inbox, started, fail } = await startWithHolder();
    fail(new Error('Try again in an hour.'));
    await eventually(async () => (await inbox.api.items('/jobs?state=pending')).length === 1);
    await race(inbox.storage, {
      change: 'delete on webhook_inbox.jobs',
      first: () => inbox.api('/cancel', {}),
      second: sendNext(inbox, started),
    });

    await inbox.settled();
    expect(started).toEqual(['holder', 'next']);
  },
);
