import express from 'express';
import { expect, onTestFinished, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { createAdminApp } from '../../../src/admin/app.js';
import { sign } from '../../../src/admin/dashboard/cookies.js';
import { serveEndpoints } from '../../../src/admin/endpoints.js';
import { recorder, startInbox, startMock } from '../../support/inbox.js';
import { KEYS } from '../../support/sender.js';
import { emptyStorage } from '../../support/storage.js';
import { visitorWith } from './everything.js';
import { startPlanted, startWithLevels, TOKENS } from './planted.js';

const routes = (text) => text.split(',').map((route) => route.trim());

/** Every route of the admin port, by the lowest level that may use it. A new route fails the tests until it is here. */
const EXPECTED = {
  anyone: routes(
    'get /metrics, get /assets/dashboard.css, get /assets/icon.svg, post /sign-in, get /sign-in, get /sign-out',
  ),
  viewer: routes(`
    get /api/status, get /api/find, get /api/events, get /api/events/:id, get /api/events/:id/descendants, get /api/jobs,
    get /api/dead, get /api/held, get /api/held/:id, get /api/groups, get /api/groups/:key, get /api/audit,
    get /api/openapi.json, get /, get /find, get /events, get /events/:id, get /events/:id/descendants, get /jobs, get /dead,
    get /held, get /held/:id, get /groups, get /groups/:key, get /audit, get /audit/:id, post /sign-out`),
  reader: routes(`
    get /api/events/:id/body, get /api/held/:id/body, get /api/export, get /api/export/count, get /events/:id/body,
    get /events/:id/text, get /held/:id/body, get /held/:id/text, get /actions/export, post /actions/export`),
  operator: routes(`
    post /api/replay, post /api/retry, post /api/cancel, post /api/dismiss, post /api/release, post /api/erase,
    post /api/held/:id/release, post /api/handlers/:name/pause, post /api/handlers/:name/resume,
    post /api/handlers/:name/forget, post /api/catch-up, post /api/emit, post /api/schedule, post /api/unschedule,
    get /actions/:name, post /actions/:name`),
};

/** Read from Express itself, so that a route which bypasses the lists of routes is found too. */
function routesOf({ stack }, prefix = '') {
  return stack.flatMap((layer) => {
    const { route, handle } = layer;
    if (route)
      return [route.path]
        .flat()
        .flatMap((path) => Object.keys(route.methods).map((method) => `${method} ${prefix}${path}`));
    return handle.stack ? routesOf(handle, layer.match('/') || !layer.match('/api') ? prefix : '/api') : [];
  });
}

test('the admin port has no route that the tests of access do not know', () => {
  const app = createAdminApp({ settings: { adminToken: 'a', maxBodyBytes: 1 }, database: {}, metrics: {} });
  expect(routesOf(app.router).sort()).toEqual(Object.values(EXPECTED).flat().sort());
});

/** Made here, because a viewer's pages have no form to take it from. With a wrong value, every level would get 403. */
async function csrfFor(inbox, route, name) {
  const [{ secret, id }] = await inbox.sql(`
    select secret, (select id from webhook_inbox.dashboard_sessions order by expires_at desc limit 1)
    from webhook_inbox.dashboard_secret`);
  return sign(secret, route === 'post /sign-out' ? 'sign-out' : `form:${id}:${name}`);
}

const NAMES = { viewer: 'vera', reader: 'rita', operator: 'admin' };

test('each route and page lets in its own level and those above it, and nobody else', { tags: 'slow' }, async () => {
  const inbox = await startPlanted();
  const [{ key }] = await inbox.api.items('/groups');
  const [record] = await inbox.api.items('/audit');
  const idIn = (path) =>
    path.includes('/held/') ? inbox.ids.conflict : path.includes('/audit/') ? record.id : inbox.ids.event;
  const levels = ['anyone', 'viewer', 'reader', 'operator'];
  const stored = () => inbox.sql('select count(*) from webhook_inbox.audit where action <> $1', ['export']);
  const before = await stored();

  for (const [rank, level] of levels.entries()) {
    const outcomes = {};
    const expected = {};
    for (const [needed, all] of Object.entries(EXPECTED)) {
      for (const route of needed === 'anyone' ? [] : all) {
        const visitor = await visitorWith(inbox.adminUrl, TOKENS[level] ?? 'no token');
        const [method, template] = route.split(' ');
        const name = template.startsWith('/api') ? 'wait' : 'resume';
        const path = template.replace(':id', idIn(template)).replace(':key', key).replace(':name', name);
        const csrf = await csrfFor(inbox, route, NAMES[level]);
        const { status, text } = await (method === 'get'
          ? visitor.request(path.endsWith('/find') ? `${path}?text=return-1` : path)
          : visitor.post(path, path.startsWith('/api') ? { dryRun: true } : { csrf }));
        outcomes[route] = status === 401 || status === 403 || status >= 500 ? status : 'let in';
        if (status === 403) expect(text, route).toContain(`You are ${NAMES[level]}, a ${level}`);
        expected[route] = rank >= levels.indexOf(needed) ? 'let in' : rank === 0 ? 401 : 403;
      }
    }
    expect({ level, ...outcomes }).toEqual({ level, ...expected });
    if (level !== 'operator') expect(await stored()).toEqual(before);
  }

  const described = Object.entries((await inbox.api('/openapi.json')).body.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => [
      route['x-access'],
      `${method} /api${path.replace(/\{(\w+)\}/g, ':$1')}`,
    ]),
  );
  expect(described.filter(([level, route]) => !EXPECTED[level].includes(route))).toEqual([]);
});

test("a reader's own form, which is good for an export, changes nothing", { tags: 'slow' }, async () => {
  const inbox = await startWithLevels({ handlers: { save: recorder() } });
  await inbox.send();
  const form = {
    actionId: crypto.randomUUID(),
    seenAt: new Date(Date.now() + 1_000).toISOString(),
  };
  const reader = await inbox.as('reader');
  form.csrf = await csrfFor(inbox, 'post /actions/export', 'rita');

  expect((await reader.post('/actions/export', form)).status).toBe(200);
  for (const path of ['/actions/pause?handler=save', '/actions/erase?source=portal', '/actions/%65xport'])
    expect(await reader.post(path, form)).toMatchObject({
      status: 403,
      text: expect.stringContaining('You are rita, a reader'),
    });
});

test.each([undefined, 'admin'])('a route whose level is %s is closed, even to an operator', async (access) => {
  const route = { method: 'get', path: '/', access, handle: async (_admin, _request, response) => response.end() };
  const app = express().use((_request, response, next) => {
    response.locals.inboxActor = { name: 'admin', access: 'operator' };
    next();
  });
  app.use(serveEndpoints({}, [route]), (error, _request, response, _next) => response.status(error.status).end());
  expect((await fetch((await startMock(app)).url)).status).toBe(403);
});

test('a session ends when its token gets another level', { tags: 'slow' }, async () => {
  let inbox = await startInbox();
  const statuses = {};
  for (const [from, to] of [
    ['VIEWER', 'VIEWER'],
    ['VIEWER', 'READER'],
    ['READER', 'ADMIN'],
    ['ADMIN', 'VIEWER'],
  ]) {
    const restartAs = async (word) => {
      await inbox.stop();
      inbox = await startInbox({ storage: inbox.storage, adminTokens: { [`${word}_TOKEN_SAM`]: 'the-token-of-sam' } });
    };
    await restartAs(from);
    const { cookie } = await visitorWith(inbox.adminUrl, 'the-token-of-sam');
    await restartAs(to);
    statuses[`${from} to ${to}`] = (await fetch(inbox.adminUrl, { headers: { cookie } })).status;
  }
  expect(statuses).toEqual({
    'VIEWER to VIEWER': 200,
    'VIEWER to READER': 401,
    'READER to ADMIN': 401,
    'ADMIN to VIEWER': 401,
  });
});

test("an app's actor gives the level, a plain name is an operator, and anything else is refused", {
  tags: 'slow',
}, async () => {
  const inbox = createInbox({ ...(await emptyStorage()), keys: KEYS, logLevel: 'silent' });
  onTestFinished(inbox.stop);
  await inbox.start();
  const { url } = await startMock(
    express().use(inbox.admin({ actor: ({ headers }) => JSON.parse(headers['x-actor']) })),
  );
  async function statusesOf(actor) {
    const headers = { 'x-actor': JSON.stringify(actor), 'content-type': 'application/json' };
    const status = async (path, init) => (await fetch(url + path, { headers, ...init })).status;
    return {
      view: await status('/events'),
      read: await status('/api/export'),
      change: await status('/api/replay', { method: 'POST', body: '{}' }),
    };
  }

  expect(await statusesOf({ name: 'vera', access: 'viewer' })).toEqual({ view: 200, read: 403, change: 403 });
  expect(await statusesOf({ name: 'rita', access: 'reader' })).toEqual({ view: 200, read: 200, change: 403 });
  for (const actor of [{ name: 'otto', access: 'operator' }, 'ada'])
    expect(await statusesOf(actor)).toEqual({ view: 200, read: 200, change: 200 });
  for (const actor of [{ name: 'sam' }, { name: 'sam', access: 'admin' }, { access: 'viewer' }, ' ', true])
    expect({ actor, ...(await statusesOf(actor)) }).toEqual({ actor, view: 400, read: 400, change: 400 });
});
