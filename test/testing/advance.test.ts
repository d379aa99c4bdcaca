import { expect, onTestFinished, test } from 'vitest';
import { RetryLater } from '../../src/handlers/errors.ts';
import { createTestInbox } from '../../src/testing/index.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

async function start(handlers) {
  const inbox = await createTestInbox({ handlers, databaseUrl: process.env.TEST_DATABASE_URL });
  onTestFinished(inbox.stop);
  return inbox;
}

test('advance runs what comes due within its time, in order, and nothing later', async () => {
  const seen = [];
  const deadline = new Date(Date.now() + 47 * HOUR);
  function handle({ type }, { schedule, attempt }) {
    seen.push(type.slice(4));
    if (type === 'app:quiet') schedule('app:again', {}, { key: 1, delayMs: 10 * MINUTE });
    if (type === 'app:again') schedule('app:deadline', {}, { key: 1, at: deadline });
    if (type === 'app:flaky' && attempt === 1) throw new Error('no');
  }
  const inbox = await start({ h: { on: 'app:*', handle, retryDelayMs: () => 15 * MINUTE } });
  await inbox.schedule('app:quiet', {}, { key: 1, delayMs: 10 * MINUTE });
  await inbox.schedule('app:off', {}, { key: 1, delayMs: 10 * MINUTE });
  await inbox.emit('app:flaky', {}, { group: { kind: 'loan', id: 1, part: 0, of: 2, timeoutMs: 48 * HOUR } });
  const during = async (ms) => (await inbox.advance(ms)) && seen.splice(0);

  expect(await during(9 * MINUTE)).toEqual(['flaky']);
  expect(await inbox.unschedule('app:off', 1)).toEqual({ removed: true });
  expect(await during(11 * MINUTE)).toEqual(['quiet', 'flaky', 'again']);
  expect(await during(46 * HOUR + 39 * MINUTE)).toEqual([]);
  expect(await during(MINUTE)).toEqual(['deadline']);
  expect(await during(HOUR)).toEqual(['loan.incomplete']);
  await expect(inbox.advance('1h')).rejects.toThrow('takes a number of milliseconds');
});

test('advance makes every tick of its time, and lets rate limits run out', { tags: 'slow' }, async () => {
  const [times, calls] = [[], { whole: 0, split: 0 }];
  const rateLimit = { max: 1, perMs: 24 * HOUR };
  const inbox = await start({
    nightly: { cron: '0 2 * * *', handle: ({ payload }) => times.push(Date.parse(payload.scheduledAt)) },
    whole: { on: 'app:x', rateLimit, handle: () => calls.whole++ },
    split: { on: 'app:x', partition: { key: () => 1, rateLimit }, handle: () => calls.split++ },
  });
  for (let n = 0; n < 6; n++) await inbox.emit('app:x', {});
  await inbox.advance(72 * HOUR + MINUTE);
  expect(times.slice(1, 3).map((time, n) => time - times[n])).toEqual([24 * HOUR, 24 * HOUR]);
  expect(calls).toEqual({ whole: 4, split: 4 });

  await inbox.skipWaits();
  await inbox.drain();
  expect(calls).toEqual({ whole: 6, split: 6 });
});

test('advance passes quickly over a paused cron handler, which then gets the latest tick', async () => {
  let calls = 0;
  function handle() {
    if (++calls === 1) throw new RetryLater({ delayMs: 80 * HOUR, pauseHandler: true });
  }
  const inbox = await start({ daily: { cron: `0 ${(new Date().getUTCHours() + 12) % 24} * * *`, handle } });
  expect(await inbox.advance(90 * HOUR)).toMatchObject([{ state: 'pending' }]);
  expect(await inbox.advance(4 * HOUR)).toMatchObject([{ state: 'done' }, { state: 'done' }]);
});
