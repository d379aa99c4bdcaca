import { expect, test } from 'vitest';
import { recorder, sendBacklog, startInbox } from '../support/inbox.js';
import { logged, makeProject } from '../support/project.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

/** The shortest time in which `max + 1` of these calls started. */
const tightestWindow = (times, max) => {
  const sorted = times.toSorted((a, b) => a - b);
  return Math.min(...sorted.slice(max).map((time, index) => time - sorted[index]));
};

test('the limit holds over replicas and retries, counts no wait as an attempt, and slows no other handler', async () => {
  const starts = [];
  const handle = ({ payload }, { attempt }) => {
    starts.push(performance.now());
    if (payload.n % 6 === 0 && attempt === 1) throw new Error('again');
  };
  const other = recorder();
  const handlers = { post: { on: '*', rateLimit: { max: 7, perMs: 400 }, retryDelayMs: () => 0, handle }, other };
  const inbox = await startInbox({ handlers });
  if (ON_POSTGRES) await startInbox({ handlers, storage: inbox.storage });
  await sendBacklog(inbox, 'post', 36);

  await eventually(() => other.events.length === 36);
  expect(starts.length).toBeLessThan(42);
  const jobs = await inbox.settled();
  expect(starts).toHaveLength(42);
  expect(jobs.filter(({ attempts }) => attempts > 1)).toHaveLength(6);
  expect(tightestWindow(starts, 7)).toBeGreaterThanOrEqual(400);
});

test.runIf(ON_POSTGRES)('each call of a batch counts once, those of a split too', async () => {
  const starts = [];
  const handleBatch = (events) => {
    starts.push(performance.now());
    if (events.length > 1 && events.some(({ payload }) => payload.n === 3)) throw new Error('alone, please');
  };
  const inbox = await startInbox({
    handlers: { post: { on: '*', batchSize: 10, rateLimit: { max: 3, perMs: 200 }, handleBatch } },
  });
  await sendBacklog(inbox, 'post', 60);

  expect(await inbox.settled()).toMatchObject(Array(60).fill({ state: 'done', attempts: 1 }));
  expect(starts.length).toBeLessThan(40);
  expect(tightestWindow(starts, 3)).toBeGreaterThanOrEqual(200);
});

test.runIf(ON_POSTGRES)(
  'a kill and a restart give no fresh allowance, and waiting leases no job',
  { tags: 'slow' },
  async () => {
    const project = await makeProject({
      'handlers/post.ts': `export default { on: '*', rateLimit: { max: 3, perMs: 3_600_000 }, handle: (_, { log }) => log.info('posted') };`,
    });
    const first = await project.serve();
    for (let n = 0; n < 10; n++) await first.send();
    await eventually(async () => (await first.api.items('/jobs?state=done')).length === 3);
    await first.kill();
    const second = await project.serve();
    await sleep(1_000);

    expect(logged(second, 'posted')).toEqual([]);
    expect(await second.api.items('/jobs?state=pending')).toMatchObject(Array(7).fill({ attempts: 0 }));
    expect((await project.run(['status'], { ADMIN_URL: second.adminUrl })).stdout).toMatch(/post.*rate.limit/i);
  },
);

test('a handler is shown as rate-limited only while jobs wait for its limit', async () => {
  const handle = () => Promise.reject(new Error('down'));
  const post = { on: '*', rateLimit: { max: 3, perMs: 3_600_000 }, retryDelayMs: () => 3_600_000, handle };
  const inbox = await startInbox({ handlers: { post } });
  const isLimited = async () => (await inbox.api('/status')).body.handlers[0].rateLimited;
  await inbox.send();
  await eventually(async () => (await inbox.api.items('/jobs?state=pending'))[0]?.attempts === 1);
  await eventually(async () => (await isLimited()) === false);

  for (let n = 0; n < 3; n++) await inbox.send();
  await eventually(isLimited);
});

test('where each query waits for seconds, permits last long enough to be used', { tags: 'slow' }, async () => {
  const post = recorder('*', { rateLimit: { max: 100, perMs: 1_000 } });
  const inbox = await startInbox({ handlers: { post } });
  await inbox.sql(`create function stall() returns trigger language plpgsql as
      'begin while clock_timestamp() < now() + ''2.1 s'' loop end loop; return null; end';
    create trigger stall after insert on webhook_inbox.rate_permits for each row when (new.started_by > now()) execute function stall()`);
  await inbox.send();

  await eventually(() => post.events.length === 1, 30_000);
});
