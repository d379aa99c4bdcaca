import { expect, test } from 'vitest';
import { RetryLater } from '../../src/handlers/errors.ts';
import { recorder, startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const flaky = {
  on: 'portal:*',
  maxAttempts: 1,
  handle({ payload }) {
    if (payload.fails) throw new TypeError('bad SSN-123');
  },
};
const isFailing = async (inbox) =>
  (await inbox.sql(`select from webhook_inbox.handlers where name = 'flaky' and failing_since is not null`)).length > 0;

async function sendAll(inbox, outcomes) {
  for (const fails of outcomes) {
    await inbox.send({ fails });
    await inbox.settled();
  }
}

test('three failures in a row make a handler failing and fire one event, and a success ends the state', async () => {
  const alerts = recorder('inbox:handler.failing');
  const inbox = await startInbox({ handlers: { flaky, alerts }, leaseSeconds: 2 });
  await sendAll(inbox, [true, true, false, true, true]);
  expect({ failing: await isFailing(inbox), alerts: alerts.events }).toEqual({ failing: false, alerts: [] });

  await sendAll(inbox, [true, true]);
  expect(await isFailing(inbox)).toBe(true);
  expect(alerts.events.map(({ payload }) => payload)).toEqual([
    { handler: 'flaky', eventId: alerts.events[0].parentId, eventType: 'portal:extraction', errorName: 'TypeError' },
  ]);

  await sendAll(inbox, [false]);
  await eventually(async () => !(await isFailing(inbox)));
  await sendAll(inbox, [true, true, true]);
  expect({ failing: await isFailing(inbox), alerts: alerts.events.length }).toEqual({ failing: true, alerts: 1 });

  await inbox.sql(`update webhook_inbox.handlers set failing_alerted_at = now() - interval '61 minutes'`);
  await sendAll(inbox, [true]);
  expect(alerts.events).toHaveLength(2);
});

test.runIf(ON_POSTGRES)('a success in another process ends the state, and an earlier success does not', async () => {
  const first = await startInbox({ handlers: { flaky } });
  const second = await startInbox({ handlers: { flaky }, storage: first.storage });
  await sendAll(second, [false]);
  await sendAll(first, [true, true, true]);
  await second.stop();
  expect(await isFailing(first)).toBe(true);

  const third = await startInbox({ handlers: { flaky }, storage: first.storage });
  await sendAll(third, [false]);
  await third.stop();
  expect(await isFailing(first)).toBe(false);
});

test('RetryLater is no failure', async () => {
  let calls = 0;
  const handle = () => {
    if (++calls < 5) throw new RetryLater({ delayMs: 0 });
  };
  const alerts = recorder('inbox:handler.failing');
  const inbox = await startInbox({ handlers: { flaky: { on: 'portal:*', handle }, alerts } });
  await sendAll(inbox, [false]);
  expect({ calls, alerts: alerts.events }).toEqual({ calls: 5, alerts: [] });
});
