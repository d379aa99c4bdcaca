import express5 from 'express';
import express4 from 'express4';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { createLog } from '../src/telemetry/log.js';
import { recorder, startMock } from './support/inbox.js';
import { call, KEYS, portalBody, post, signatureFor } from './support/sender.js';
import { migratedStorage } from './support/storage.js';
import { eventually } from './support/wait.js';

async function makeInbox() {
  const handler = recorder();
  const logs = [];
  const inbox = createInbox({
    ...(await migratedStorage()),
    keys: KEYS,
    handlers: { handler },
    log: createLog('info', { write: (line) => logs.push(line) }),
  });
  onTestFinished(inbox.stop);
  return { inbox, handler, logs };
}

describe.each([
  [4, express4],
  [5, express5],
])('in an Express %i app', (_version, express) => {
  test('it takes deliveries between start and stop, and leaves other routes and signals alone', async () => {
    const { inbox, handler } = await makeInbox();
    const app = express().use('/hooks', inbox.router).use(express.json());
    app.post('/hooks/own', (request, response) => response.json(request.body));
    const { url } = await startMock(app);
    const deliver = async () => (await post(`${url}/hooks`, 'portal', portalBody())).status;
    const listeners = () =>
      ['SIGTERM', 'SIGINT', 'unhandledRejection', 'uncaughtException'].map((event) => process.listenerCount(event));
    const before = listeners();

    expect([await deliver(), await inbox.isReady()]).toEqual([503, false]);
    await Promise.all([inbox.start(), inbox.start()]);
    expect([await deliver(), await inbox.isReady(), listeners()]).toEqual([200, true, before]);
    expect(
      (await call(`${url}/hooks/own`, { method: 'POST', body: '[1]', headers: { 'content-type': 'application/json' } }))
        .body,
    ).toEqual([1]);
    await eventually(() => handler.events.length === 1);
    await inbox.stop();
    expect(await deliver()).toBe(503);
  });

  test('behind a body parser it answers 503, and the log names the cause and the fix', async () => {
    const { inbox, logs } = await makeInbox();
    const { url } = await startMock(express().use(express.json(), inbox.router));
    await inbox.start();
    const body = portalBody();

    expect(
      (await post(url, 'portal', body, { ...signatureFor('portal', body), 'content-type': 'application/json' })).status,
    ).toBe(503);
    expect(logs.join()).toMatch(/express\.json\(\).*before any body parser/);
  });
});

test('mistaken options are all named at once', () => {
  expect(() =>
    createInbox({ databaseUrl: undefined, keys: { portl: undefined }, leaseSeconds: 0, handler: {} }),
  ).toThrow(/leaseSeconds must.*"portal".*"handlers".*keys is empty.*databaseUrl is not set/s);
});
