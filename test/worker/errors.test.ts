import { expect, test } from 'vitest';
import { gate, startInbox, throwing } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';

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
      frames: expect.arrayContaining([expect.stringContaining('errors.test.ts')]),
    });
    expect(JSON.stringify(inbox.logs).includes('SSN-123')).toBe(logLevel === 'debug');
  }
});

test('onError hears of throws, timeouts and failed commits, and a throw in it changes nothing', async () => {
  const heard = {};
  const thrown = new RangeError('mine');
  const onError =
    (name) =>
    async (error, { event, attempt, outcome }) => {
      heard[name] = [...(heard[name] ?? []), { error, key: event.dedupeKey, attempt, outcome }];
      throw new Error('Sentry is down.');
    };
  const handlers = Object.entries({
    throws: { maxAttempts: 2, retryDelayMs: () => 0, handle: () => Promise.reject(thrown) },
    hangs: { timeoutMs: 50, handle: () => gate().opened },
    commit: {
      setup: ({ db }) => db.query('create table once (n int unique initially deferred); insert into once values (1)'),
      handle: (_event, { db }) => db.query('insert into once values (1)'),
    },
  }).map(([name, handler]) => ({ name, on: '*', maxAttempts: 1, onError: onError(name), ...handler }));
  const inbox = await startInbox({ handlers });
  await inbox.send({ eventId: 'one' });

  expect(await inbox.settled()).toMatchObject(Array(3).fill({ state: 'dead' }));
  expect(heard).toMatchObject({
    throws: [
      { key: 'one', attempt: 1, outcome: 'failed' },
      { attempt: 2, outcome: 'dead' },
    ],
    hangs: [{ error: { name: 'TimeoutError' } }],
    commit: [{ error: { code: '23505' } }],
  });
  expect(heard.throws[0].error).toBe(thrown);
});
