import { expect, test } from 'vitest';
import { RetryLater } from 'webhook-inbox';
import { sendBacklog, startInbox } from '../support/inbox.js';
import { eventually } from '../support/wait.js';

test("a batch's message is not stored with its jobs, where it could quote another customer's event", async () => {
  const rows = {
    on: '*',
    handleBatch(events) {
      throw new RetryLater({ delayMs: 3_600_000, message: `Busy with ${events.map(({ payload }) => payload.name)}` });
    },
  };
  const inbox = await startInbox({ handlers: { rows } });
  await sendBacklog(inbox, 'rows', 2, (n) => ({ name: `customer ${n}` }));
  const messages = async () => (await inbox.api.items('/jobs')).map(({ message }) => message);
  await eventually(async () => (await messages()).every(Boolean));

  expect(await messages()).toEqual(Array(2).fill('Its batch of 2 jobs asked to be run again later.'));
});
