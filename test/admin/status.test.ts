import { expect, test } from 'vitest';
import { describeState } from '../../src/admin/format-handler.js';
import { recorder, startInbox } from '../support/inbox.js';
import { runCli } from '../support/project.js';
import { TOKEN } from '../support/sender.js';
import { tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { overviewOf, statusOf } from './status.js';

test('status says when jobs wait for a rate limit', async () => {
  const inbox = await startInbox({ handlers: { erp: recorder('*', { rateLimit: { max: 1, perMs: 14_400_000 } }) } });
  for (let n = 0; n < 3; n++) await inbox.send();

  await eventually(async () => (await statusOf(inbox)).handlers[0].rateLimited);
  expect(describeState((await statusOf(inbox)).handlers[0])).toBe('waits for its rate limit (1 per 14,400 s)');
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

test('status and the overview name a deadlock', async () => {
  const handle = (_event, { db }) =>
    db.query(`do $$ begin raise exception using errcode = 'deadlock_detected'; end $$`);
  const inbox = await startInbox({ handlers: { totals: { on: '*', handle, retryDelayMs: () => 3_600_000 } } });
  await inbox.send();
  await eventually(async () => (await statusOf(inbox)).handlers[0].deadlockedAt);

  const notice = 'A call of totals failed with a deadlock';
  const env = { ADMIN_URL: inbox.adminUrl, ADMIN_TOKEN: TOKEN };
  expect((await runCli(['status'], { cwd: tempFolder(), env })).stdout).toContain(notice);
  expect(await overviewOf(inbox)).toContain(notice);
});
