import { expect, test } from 'vitest';
import { conditionOf } from '../../src/admin/format.js';
import { recorder, startInbox } from '../support/inbox.js';
import { eventually } from '../support/wait.js';

const statusOf = async (inbox) => (await inbox.api('/status')).body;

test('status says when jobs wait for a rate limit', async () => {
  const inbox = await startInbox({ handlers: { erp: recorder('*', { rateLimit: { max: 1, perMs: 14_400_000 } }) } });
  for (let n = 0; n < 3; n++) await inbox.send();

  await eventually(async () => (await statusOf(inbox)).handlers[0].rateLimited);
  expect(conditionOf((await statusOf(inbox)).handlers[0])).toBe('waits for its rate limit (1 per 14,400 s)');
});

test("a receiver's status says that it waits, until some process has registered a handler once", async () => {
  const first = await startInbox({ role: 'receiver' });
  expect((await statusOf(first)).awaitingHandlersSince).toEqual(expect.any(String));
  await first.stop();
  const worker = await startInbox({ storage: first.storage, handlers: { save: recorder() } });
  await worker.stop();

  const second = await startInbox({ storage: first.storage, role: 'receiver' });
  expect((await statusOf(second)).awaitingHandlersSince).toBeNull();
});
