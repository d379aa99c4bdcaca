import { AsyncLocalStorage } from 'node:async_hooks';
import express from 'express';
import { expect, onTestFinished, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { startMock } from '../support/inbox.js';
import { KEYS, portalBody, post } from '../support/sender.js';
import { migratedStorage } from '../support/storage.js';
import { eventually } from '../support/wait.js';

test("a handler sees neither the context of the app's requests nor that of another job", async () => {
  const tenant = new AsyncLocalStorage();
  const seen = [];
  const look = () => void seen.push(tenant.getStore());
  const handlers = {
    plain: {
      on: '*',
      handle() {
        look();
        tenant.enterWith('set by a job');
      },
    },
    serial: { on: '*', serialKey: look, handle: look },
  };
  const inbox = createInbox({ ...(await migratedStorage()), keys: KEYS, handlers, logLevel: 'silent' });
  await tenant.run('the request that started the inbox', () => inbox.start());
  onTestFinished(() => inbox.stop().then(() => tenant.disable()));
  const { url } = await startMock(
    express().use((_request, _response, next) => tenant.run('a request', next), inbox.router),
  );

  await Promise.all(Array.from({ length: 20 }, () => post(url, 'portal', portalBody())));
  await eventually(() => seen.length >= 60);
  expect(new Set(seen)).toEqual(new Set([undefined]));
});
