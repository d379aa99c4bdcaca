import { expect, test } from 'vitest';
import { PermanentError, RetryLater } from 'webhook-inbox';
import { checkHandlerList } from '../../src/handlers/check.js';
import { defaultRetryDelayMs } from '../../src/handlers/retry-delay.js';
import { gate, recorder, startInbox } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

const throwing = (thrown, options = {}) => ({
  on: '*',
  retryDelayMs: () => 0,
  handle() {
    throw thrown;
  },
  ...options,
});

test('each handler gets the types that it subscribes to, once', async () => {
  const handlers = {
    exact: recorder('talonic:job.complete'),
    prefix: recorder('talonic:job.*'),
    overlapping: recorder(['portal:*', 'portal:extraction']),
    all: recorder('*'),
    own: recorder('inbox:*'),
  };
  const inbox = await startInbox({ handlers });
  for (const event of ['job.complete', 'job.completed', 'jobXcomplete'])
    await inbox.post('talonic', talonicBody(event));
  await inbox.send();
  await inbox.post('portal', 'held');

  await inbox.settled();
  const counts = Object.fromEntries(Object.entries(handlers).map(([name, { events }]) => [name, events.length]));
  expect(counts).toEqual({ exact: 1, prefix: 2, overlapping: 1, all: 4, own: 1 });
});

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

test('a job dies at maxAttempts, or at once on a PermanentError from any copy of the package', async () => {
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

test('RetryLater waits and spends no attempt, until it has gone on for a week', async () => {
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

test('a handler that hangs times out with its signal aborted, and holds up nobody', async () => {
  const signals = [];
  const hang = (_event, { signal }) => new Promise(() => signals.push(signal));
  const quick = recorder();
  const inbox = await startInbox({
    handlers: { hang: { on: '*', handle: hang, timeoutMs: 200, maxAttempts: 1, concurrency: 1 }, quick },
  });
  await Promise.all([inbox.send(), inbox.send()]);

  const jobs = await inbox.settled();
  expect(jobs.filter(({ handler }) => handler === 'hang')).toMatchObject(
    Array(2).fill({ state: 'dead', error: expect.stringContaining('TimeoutError') }),
  );
  expect(signals.map(({ reason }) => reason.name)).toEqual(['TimeoutError', 'TimeoutError']);
  expect(quick.events).toHaveLength(2);
});

test('concurrency is reached and never exceeded', async () => {
  let running = 0;
  let most = 0;
  const handle = async () => {
    most = Math.max(most, ++running);
    await sleep(20);
    running--;
  };
  const inbox = await startInbox({ handlers: { limited: { on: '*', concurrency: 3, handle } } });
  await Promise.all(Array.from({ length: 40 }, () => inbox.send()));

  expect(await inbox.settled()).toHaveLength(40);
  expect(most).toBe(3);
});

test('new events do not jump a backlog', async () => {
  const { open, opened } = gate();
  const order = [];
  const handle = async ({ payload }) => {
    await opened;
    order.push(payload.n);
    await sleep(2);
  };
  const inbox = await startInbox({ handlers: { inOrder: { on: '*', concurrency: 1, handle } } });
  for (let n = 0; n < 60; n++) {
    if (n === 30) open();
    await inbox.send({ n });
  }

  await inbox.settled();
  expect(order).toEqual(Array.from({ length: 60 }, (_, n) => n));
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

test('whatever a handler throws, its job ends with a readable error', async () => {
  const hostile = new Proxy({}, { getPrototypeOf: () => JSON.parse(''), has: () => JSON.parse('') });
  const thrown = [
    null,
    undefined,
    'text',
    7n,
    Object.create(null),
    hostile,
    new Error('a\0b\ud800'),
    new Error('x'.repeat(1e6)),
  ];
  const inbox = await startInbox({
    handlers: Object.fromEntries(thrown.map((value, n) => [`h${n}`, throwing(value, { maxAttempts: 1 })])),
  });
  await inbox.send();

  const jobs = await inbox.settled();
  expect(jobs.map(({ state }) => state)).toEqual(thrown.map(() => 'dead'));
  expect([jobs[0].message, jobs[6].message, jobs[7].message.length]).toEqual(['Threw null', 'a\0b\ud800', 4_000]);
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

test.runIf(ON_POSTGRES)("an error's message, which may quote a payload, is logged only at debug", async () => {
  const error = Object.assign(new TypeError('bad SSN-123\n    at SSN-123 (a.js:1:1)'), {
    code: 'E_BAD',
    row: 'SSN-123',
  });
  for (const logLevel of ['info', 'debug']) {
    const inbox = await startInbox({ logLevel, handlers: { failing: throwing(error, { maxAttempts: 1 }) } });
    await inbox.send();

    expect(await inbox.settled()).toMatchObject([{ message: error.message }]);
    expect(inbox.logs.find(({ msg }) => msg === 'job died').error).toMatchObject({
      name: 'TypeError',
      code: 'E_BAD',
      frames: expect.arrayContaining([expect.stringContaining('handlers.test.ts')]),
    });
    expect(JSON.stringify(inbox.logs).includes('SSN-123')).toBe(logLevel === 'debug');
  }
});

test('a misspelt type is allowed with a hint, and a misspelt option is refused', async () => {
  const inbox = await startInbox({
    handlers: { a: recorder('talonic:run.complete'), b: recorder('run.failed'), c: recorder('talonic:job.*') },
  });

  expect(inbox.logs.map(({ msg }) => /Did you mean "(.*)"/.exec(msg)?.[1])).toEqual([
    'talonic:run.completed',
    'talonic:run.failed',
  ]);
  expect(() => checkHandlerList({ pay: recorder('*', { replayble: false }) })).toThrow('Did you mean "replayable"?');
  expect(() => checkHandlerList({ a: { on: 'a*b', concurrency: 0 } })).toThrow(
    /on must be.*handle must be.*concurrency must be/s,
  );
  expect(() => checkHandlerList([recorder('*', { name: 'twin' }), recorder('*', { name: 'twin' })])).toThrow(
    'both named "twin"',
  );
});
