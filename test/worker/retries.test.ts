import { expect, test } from 'vitest';
import { PermanentError, RetryLater } from 'webhook-inbox';
import { checkHandlerList } from '../../src/handlers/check.js';
import { defaultRetryDelayMs } from '../../src/handlers/retry-delay.js';
import { recorder, startInbox, throwing } from '../support/inbox.js';
import { eventually } from '../support/wait.js';

test('a failed attempt is retried, apart from other handlers, with the same idempotency key', async () => {
  const seen = [];
  const handle = (_event, { attempt, idempotencyKey }) => {
    seen.push({ attempt, idempotencyKey });
    if (attempt < 3) throw new Error('not yet');
  };
  const steady = recorder();
  const inbox = await startInbox({ handlers: { flaky: { on: '*', retryDelayMs: () => 10, handle }, steady } });
  await inbox.send({ eventId: 'fixed' });

  expect(await inbox.settled()).toMatchObject([
    { handler: 'flaky', state: 'done', attempts: 3 },
    { handler: 'steady', state: 'done', attempts: 1 },
  ]);
  // Spelt out because a change in its derivation would repeat payments.
  expect(seen).toEqual(
    [1, 2, 3].map((attempt) => ({ attempt, idempotencyKey: '25d23315-b151-59fd-aa85-469c0082bffb' })),
  );
  expect(inbox.logs.filter(({ msg }) => msg === 'attempt failed')).toHaveLength(2);
});

test('the default retries start within seconds and last about a day', () => {
  const [{ maxAttempts }] = checkHandlerList({ plain: recorder() });
  const delays = Array.from({ length: maxAttempts - 1 }, (_, n) => defaultRetryDelayMs(n + 1));
  const hours = delays.reduce((sum, delay) => sum + delay) / 3_600_000;
  expect(delays[0]).toBeLessThan(5_000);
  expect(hours).toBeGreaterThan(16);
  expect(hours).toBeLessThan(32);
});

test('a job fails permanently at maxAttempts, or at once on a PermanentError from any copy of the package', async () => {
  const copy = await import('../../src/handlers/errors.ts?copy');
  expect(copy.PermanentError).not.toBe(PermanentError);
  const handlers = {
    copy: throwing(new copy.PermanentError('no')),
    own: throwing(new PermanentError('no')),
    tired: throwing(new Error('no'), { maxAttempts: 3 }),
  };
  const inbox = await startInbox({ handlers });
  await inbox.send();

  expect((await inbox.settled()).map(({ state, attempts }) => [state, attempts])).toEqual([
    ['dead', 1],
    ['dead', 1],
    ['dead', 3],
  ]);
});

test('RetryLater waits and does not count as an attempt, until it has gone on for a week', async () => {
  const calls = [];
  const handle = (_event, { attempt }) => {
    calls.push({ attempt, at: Date.now() });
    throw new RetryLater({ delayMs: 100 });
  };
  const inbox = await startInbox({ handlers: { later: { on: '*', maxAttempts: 1, handle } } });
  await inbox.send();

  await eventually(() => calls.length >= 3);
  expect(calls.slice(0, 3).map(({ attempt }) => attempt)).toEqual([1, 1, 1]);
  expect(calls[2].at - calls[0].at).toBeGreaterThanOrEqual(200);
  await inbox.sql(`update webhook_inbox.jobs set deferred_since = now() - interval '8 days'`);
  expect(await inbox.settled()).toMatchObject([{ state: 'dead', error: expect.stringContaining('RetryLater') }]);
});

test('a retryDelayMs that throws or returns nonsense falls back to the default', async () => {
  const delays = { throws: () => JSON.parse(''), nan: () => Number.NaN, text: () => 'soon' };
  const inbox = await startInbox({
    handlers: Object.fromEntries(
      Object.entries(delays).map(([name, retryDelayMs]) => [name, throwing(new Error(), { retryDelayMs })]),
    ),
  });
  await inbox.send();

  const failures = await eventually(() => {
    const lines = inbox.logs.filter(({ msg }) => msg === 'attempt failed');
    return lines.length === 3 && lines;
  });
  for (const { retryInMs } of failures) expect(retryInMs).toBeGreaterThan(2_000);
});

test("no handler, and no retry, sees another's changes to an event", async () => {
  const seen = [];
  const vandal = {
    on: '*',
    retryDelayMs: () => 0,
    handle({ payload, rawBody }, { attempt }) {
      seen.push([payload.metadata.total, rawBody[0]]);
      payload.metadata.total = 0;
      rawBody.fill(0);
      if (attempt === 1) throw new Error('again');
    },
  };
  const inbox = await startInbox({ handlers: { a: vandal, b: vandal, c: vandal } });
  await inbox.send({ metadata: { total: 5 } });

  await inbox.settled();
  expect(seen).toEqual(Array(6).fill([5, '{'.charCodeAt(0)]));
});
