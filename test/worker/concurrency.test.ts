import { expect, test } from 'vitest';
import { effectsOf, gate, recorder, startInbox, withEffects, writeEffect } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

test('a handler that hangs times out with its signal aborted, and delays no other handler', async () => {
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
  const order = [];
  const handle = async ({ payload }) => {
    order.push(payload.n);
    // At this speed, one claim takes at most six jobs.
    await sleep(20);
  };
  const inbox = await startInbox({ handlers: { inOrder: { on: '*', concurrency: 1, handle } } });
  await inbox.api('/handlers/inOrder/pause', {});
  for (let n = 0; n < 60; n++) {
    if (n === 40) await inbox.api('/handlers/inOrder/resume', {});
    await inbox.send({ n });
  }

  await inbox.settled();
  expect(order.toSorted((a, b) => a - b)).toEqual(Array.from({ length: 60 }, (_, n) => n));
  // Without a serial key, the order is not exact. A new event can run before the last few jobs of the backlog.
  expect(order.findIndex((n) => n >= 40)).toBeGreaterThan(25);
});

test.runIf(ON_POSTGRES).each([4, 20])(
  'handlers that sit on every connection they can get harm nobody in a pool of %i',
  async (databasePoolSize) => {
    const hog = { on: '*', concurrency: 50, handle: (_event, { db }) => db.query('select').then(() => gate().opened) };
    const hogs = databasePoolSize === 4 ? { hog } : { hog, second: hog };
    const modest = withEffects({ on: 'portal:generation', handle: (_event, { db }) => writeEffect(db) });
    const inbox = await startInbox({ databasePoolSize, leaseSeconds: 2, handlers: { ...hogs, modest } });
    await Promise.all(Array.from({ length: 50 }, () => inbox.send()));
    // Longer than a lease, so that a renewal that got no connection would show as a lost attempt.
    await sleep(3_000);

    expect((await inbox.send({ downloadUrl: 'https://example.com' })).status).toBe(200);
    await eventually(async () => (await effectsOf(inbox)).length === 1);
    expect(await inbox.sql('select from webhook_inbox.attempts')).toEqual([]);
    const connections = await inbox.sql(
      `select from pg_stat_activity where datname = current_database() and backend_type = 'client backend'`,
    );
    expect(connections.length).toBeLessThanOrEqual(databasePoolSize);
  },
);

test.runIf(ON_POSTGRES)('a handler gets all but two of the connections that other handlers do not use', async () => {
  let connected = 0;
  const handle = (_event, { db }) => db.query('select').then(() => ++connected && gate().opened);
  const others = Object.fromEntries([...'abcdefg'].map((name) => [name, recorder()]));
  const modest = withEffects({ on: 'portal:generation', handle: (_event, { db }) => writeEffect(db) });
  const inbox = await startInbox({ handlers: { busy: { on: '*', concurrency: 50, handle }, modest, ...others } });
  await Promise.all(Array.from({ length: 20 }, () => inbox.send()));
  await eventually(() => connected >= 10);

  await inbox.send({ downloadUrl: 'https://example.com' });
  await eventually(async () => (await effectsOf(inbox)).length === 1);
  expect(connected).toBe(10);
});

test.runIf(ON_POSTGRES)('a job that outlasts its lease is not started again by another replica', async () => {
  let starts = 0;
  const long = withEffects({
    async handle(_event, { db }) {
      starts++;
      await writeEffect(db);
      await sleep(5_000);
    },
  });
  const inbox = await startInbox({ leaseSeconds: 2, handlers: { long } });
  await startInbox({ storage: inbox.storage, leaseSeconds: 2, handlers: { long } });
  await inbox.send();

  await inbox.settled();
  expect({ starts, effects: await effectsOf(inbox) }).toEqual({ starts: 1, effects: ['written'] });
});
