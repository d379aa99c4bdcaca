import { expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { runCli } from '../support/project.js';
import { TOKEN } from '../support/sender.js';
import { tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { overviewOf, statusOf } from './status.js';

const SLOW = { tags: 'slow' };
const scrape = async (inbox) => (await fetch(`${inbox.adminUrl}/metrics`)).text();
const viewsOf = async (inbox) => [
  (await runCli(['status'], { cwd: tempFolder(), env: { ADMIN_URL: inbox.adminUrl, ADMIN_TOKEN: TOKEN } })).stdout,
  (await overviewOf(inbox)).replaceAll('&quot;', '"'),
];

test('a cron handler shows its rule, its next and last tick, and that no process runs it', SLOW, async () => {
  const handlers = { yearly: { cron: '0 0 1 1 *', timeZone: 'Asia/Tokyo', handle() {} }, save: recorder() };
  const inbox = await startInbox({ handlers });
  const lastTickOf = async (each) => (await scrape(each)).match(/^webhook_inbox_last_tick.*/gm);
  for (const view of await viewsOf(inbox)) {
    expect(view).toMatch(/Runs at "0 0 1 1 \*" \(Asia\/Tokyo\)\. The next tick is in .*, at \d{4}-12-31 15:00:00Z/);
    expect(view).not.toContain('inbox:tick');
  }
  expect(await lastTickOf(inbox)).toEqual(['webhook_inbox_last_tick_timestamp_seconds{handler="yearly"} 0']);

  await inbox.sql(`update webhook_inbox.handlers set ticked_until = now() - interval '2 years'`);
  await inbox.stop();
  const restarted = await startInbox({ handlers, storage: inbox.storage });
  await eventually(async () => (await restarted.api.items('/jobs?state=done')).length === 1);
  const [{ receivedAt }] = await restarted.api.items('/events?type=inbox:tick');
  expect((await lastTickOf(restarted))[0]).toContain(`} ${Date.parse(receivedAt) / 1000}`);
  expect((await statusOf(restarted)).attention).toEqual([]);

  await restarted.stop();
  const receiver = await startInbox({ role: 'receiver', storage: inbox.storage });
  expect((await statusOf(receiver)).attention).toMatchObject([
    { kind: 'unserved', handler: 'yearly', since: receivedAt },
  ]);
});

test("jobs that wait for their partition's limits are counted, and need no attention", SLOW, async () => {
  const partition = { key: ({ payload }) => payload.customer, concurrency: 2, rateLimit: { max: 1, perMs: 7_200_000 } };
  const inbox = await startInbox({ handlers: { post: recorder('*', { partition }) } });
  for (const customer of 'aaabbc') await inbox.send({ customer });
  await eventually(async () => {
    const [{ pending, partition }] = (await statusOf(inbox)).handlers;
    return pending === 3 && partition.rateLimited === 2;
  });
  await inbox.sql(`update webhook_inbox.jobs set not_before = now() - interval '1 hour'`);

  expect(await statusOf(inbox)).toMatchObject({ attention: [], handlers: [{ partition: { waiting: 2 } }] });
  for (const view of await viewsOf(inbox))
    expect(view).toContain('at most 2 at once and 1 per 7,200 s. It has 2 partitions with waiting jobs, and 2 of them');
  expect(await scrape(inbox)).toMatch(
    /waiting_partitions\{handler="post"\} 2\n.*rate_limited_partitions\{handler="post"\} 2\n/s,
  );

  await inbox.sql(`update webhook_inbox.handlers set partition = null`);
  expect((await statusOf(inbox)).attention).toMatchObject([{ kind: 'late' }]);
});

test("a join's parts need no handler, and its timeout is listed only while nothing handles it", SLOW, async () => {
  const inbox = await startInbox({ groupTimeoutSeconds: 1, handlers: { chase: recorder('app:approval.incomplete') } });
  const part = (kind, part) =>
    inbox.api('/emit', { type: 'app:part', payload: {}, key: kind + part, group: { kind, id: 1, part, of: 2 } });
  for (const kind of ['approval', 'loan']) await part(kind, 0);
  await eventually(async () => (await inbox.api.items('/events?source=app')).length === 4);
  expect((await statusOf(inbox)).attention).toMatchObject([{ kind: 'timed_out', type: 'app:loan.incomplete' }]);

  await part('loan', 1);
  expect((await statusOf(inbox)).attention).toMatchObject([{ kind: 'unhandled', type: 'app:loan.complete' }]);
});
