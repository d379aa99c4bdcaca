import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { request as startRequest } from 'node:http';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { PROBE_HEADER, signProbe } from '../../src/intake/probe.js';
import { query } from '../support/postgres.js';
import { requestOf } from '../support/presets.js';
import { logged } from '../support/project.js';
import { KEYS, portalBody, signatureFor } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { buildApps, MAX_BODY_BYTES, NEXT, startApp, TOKEN } from './apps.js';

const FRAMEWORKS = ['node-server', 'express-server', 'hono-server', 'fastify-server', 'nest-server', 'next'];
const KEEPING = ['nest-kept', 'fastify-kept'];
const CAN_RUN = ON_POSTGRES && existsSync(NEXT);
const OUR_HEADERS = ['content-type', 'allow', 'retry-after', 'www-authenticate', 'webhook-inbox-status'];

const apps = {};

beforeEach(({ skip }) => skip(!CAN_RUN, 'These tests need Postgres, and: npm ci --prefix test/frameworks'));

beforeAll(async () => {
  if (!CAN_RUN) return;
  await buildApps();
  for (const name of [...FRAMEWORKS, ...KEEPING]) {
    apps[name] = await startApp(name);
    await apps[name].listening();
  }
}, 400_000);

afterAll(() => Promise.all(Object.values(apps).map((app) => app.remove())));

/** Does `work` with all of these apps at once, and gives the results by the app's name. */
const inEach = async (names, work) =>
  Object.fromEntries(await Promise.all(names.map(async (name) => [name, await work(apps[name])])));
const sameFor = (names, value) => Object.fromEntries(names.map((name) => [name, value]));

/** Without `write`, the body is sent whole, with its Content-Length. */
function open({ url }, { method = 'POST', path = '/webhooks/portal', body, headers, write }) {
  const request = startRequest(url + path, { method, headers: { connection: 'keep-alive', ...headers }, agent: false });
  request.on('error', () => {});
  if (write) write(request, body);
  else request.end(body);
  return request;
}

async function send(app, delivery) {
  const request = open(app, delivery);
  const [response] = await once(request, 'response');
  const headers = Object.fromEntries(OUR_HEADERS.map((name) => [name, response.headers[name]]));
  const answer = { status: response.statusCode, body: await text(response), headers };
  request.destroy();
  return answer;
}

const signed = (body, headers, more) => ({
  body,
  headers: { 'content-type': 'application/json', ...signatureFor('portal', body), ...headers },
  ...more,
});
const ofSize = (bytes) => portalBody().padEnd(bytes);
const inChunks = (request, body) => request.write(body, () => request.end());
const unfinished = (request, body) => request.write(body);
const basic = (password) => ({ authorization: `Basic ${btoa(`user:${password}`)}` });

function trickle(request) {
  const timer = setInterval(() => request.write(' '), 5_000);
  request.once('close', () => clearInterval(timer)).write('{');
}

const FIRST = `{ "_id":"é\\u00e9",\r\n\t"eventId":"first", "status":"", "n":1.0 }`;
const signedQuery = (query) => requestOf('twilio:callback', `${TOKEN}1`, { query });

// Each row has the request, the status, and a text that the answer must contain.
const CASES = [
  ['a delivery', signed(FIRST), 200, 'accepted'],
  ['the same delivery again', signed(FIRST), 200, 'duplicate'],
  ['no Content-Type', { body: FIRST, headers: signatureFor('portal', FIRST) }, 200, 'duplicate'],
  ['a body in chunks', signed(portalBody(), {}, { write: inChunks }), 200, 'accepted'],
  ['a payload that fails its schema', signed('{}'), 202, 'held'],
  ['broken JSON', signed('{"a":'), 202, 'held'],
  ['bytes that are not UTF-8', signed(Buffer.from([0x22, 0xff, 0x22])), 202, 'held'],
  ['an empty body', signed(''), 202, 'held'],
  ['no signature', { body: portalBody() }, 401, 'signature_missing'],
  ['a wrong signature', { ...signed(FIRST), body: portalBody() }, 401, 'signature_mismatch'],
  ['a URL token', { body: portalBody(), path: `/webhooks/portal/${TOKEN}` }, 200, 'accepted'],
  ['a wrong URL token', { body: portalBody(), path: `/webhooks/portal/${TOKEN}x` }, 401, 'token_mismatch'],
  ['a password', { body: portalBody(), path: '/webhooks/basic', headers: basic(`${TOKEN}2`) }, 200, 'accepted'],
  ['a wrong password', { body: portalBody(), path: '/webhooks/basic', headers: basic('x') }, 401, 'token_mismatch'],
  ['a form with a signed query', signedQuery('order=12&path=a-b_c'), 200, '<Response/>'],
  ['a source that answers 204', signed(portalBody(), {}, { path: '/webhooks/quiet' }), 204, ''],
  ['a GET that tries the URL', { method: 'GET', path: '/webhooks/quiet' }, 200, 'here'],
  ['another GET', { method: 'GET' }, 405, 'method_not_allowed'],
  ['a PUT', signed(portalBody(), {}, { method: 'PUT' }), 405, 'method_not_allowed'],
  ['a compressed body', signed(gzipSync(FIRST), { 'content-encoding': 'gzip' }), 415, 'unsupported_encoding'],
  ['a body at the limit', signed(ofSize(MAX_BODY_BYTES)), 200, 'accepted'],
  ['a body over the limit', signed(ofSize(MAX_BODY_BYTES + 1)), 413, 'body_too_large'],
  [
    'a declared size over the limit',
    signed('{', { 'content-length': 2 ** 30 }, { write: unfinished }),
    413,
    'body_too_large',
  ],
  ['chunks that pass the limit', signed(ofSize(MAX_BODY_BYTES + 1), {}, { write: unfinished }), 413, 'body_too_large'],
];

function expectSame(answers, status, content) {
  const [first] = Object.values(answers);
  expect(first).toMatchObject({ status, body: expect.stringContaining(content) });
  expect(answers).toEqual(sameFor(Object.keys(answers), first));
}

test.for(CASES)('every framework gives the same answer to %s', async ([, delivery, status, content]) => {
  expectSame(await inEach(FRAMEWORKS, (app) => send(app, delivery)), status, content);
});

test('a signed query arrives as it was spelt, except through Next.js', async () => {
  const delivery = signedQuery('to=a%20b&flag&to=c+d&path=/x:y');
  const statuses = await inEach(FRAMEWORKS, async (app) => (await send(app, delivery)).status);
  expect(statuses).toEqual({ ...sameFor(FRAMEWORKS, 200), next: 401 });
});

test('every framework has the same limits on time', { timeout: 120_000 }, async () => {
  const timeOut = async (write, seconds) => {
    const startedAt = performance.now();
    const answers = await inEach(FRAMEWORKS, async (app) => {
      const answer = await send(app, signed('{', {}, { write }));
      const late = (performance.now() - startedAt) / 1000 - seconds;
      return { ...answer, isOnTime: late >= -0.1 && late < 10 };
    });
    expectSame(answers, 408, 'upload_timeout');
    expect(answers.next.isOnTime).toBe(true);
  };
  await Promise.all([timeOut(unfinished, 15), timeOut(trickle, 60)]);
});

test('an upload that is cut off is refused, and the app goes on', async () => {
  const results = await inEach(FRAMEWORKS, async (app) => {
    const request = open(app, signed('{', { 'content-length': 100 }, { write: unfinished }));
    // A later request is answered only after the app has taken this one.
    await send(app, signed(portalBody()));
    request.destroy();
    await eventually(() => logged(app, 'delivery refused').some(({ outcome }) => outcome === 'upload_aborted'), 10_000);
    return (await send(app, signed(portalBody()))).status;
  });
  expect(results).toEqual(sameFor(FRAMEWORKS, 200));
});

test("an unknown source gets 404, and doctor's probe gets its report", async () => {
  const probe = { body: FIRST, headers: { [PROBE_HEADER]: signProbe(KEYS.portal, Buffer.from(FIRST)) } };
  const results = await inEach(FRAMEWORKS, async (app) => ({
    unknown: (await send(app, signed(FIRST, {}, { path: '/webhooks/other' }))).status,
    probe: JSON.parse((await send(app, probe)).body).status,
  }));
  expect(results).toEqual(sameFor(FRAMEWORKS, { unknown: 404, probe: 'probed' }));
});

test('the bytes that a parser has kept are verified', async () => {
  expectSame(await inEach(KEEPING, (app) => send(app, signed(FIRST))), 200, 'accepted');
  expectSame(
    await inEach(KEEPING, (app) => send(app, { ...signed(FIRST), body: portalBody() })),
    401,
    'signature_mismatch',
  );
});

test('the bytes are stored as they were sent, handlers run, and find works', async () => {
  const names = [...FRAMEWORKS, ...KEEPING];
  const results = await inEach(names, async (app) => {
    await send(app, signed(FIRST));
    await send(app, signed(portalBody({ _id: 'wanted', webhookType: 'find' })));
    const [{ kinds }] = await eventually(
      () => logged(app, 'got portal:find')[0] && logged(app, 'found')[0] && logged(app, 'found'),
    );
    const [{ body }] = await query(app.databaseUrl, `select body from webhook_inbox.events where dedupe_key = 'first'`);
    return { kinds, body: String(body) };
  });
  expect(results).toEqual(sameFor(names, { kinds: ['event'], body: FIRST }));
});

test('after SIGTERM, each app lets a running job finish, and then ends', async () => {
  const results = await inEach(FRAMEWORKS, async (app) => {
    await send(app, signed(portalBody({ webhookType: 'slow' })));
    await eventually(() => logged(app, 'waiting')[0]);
    await app.kill('SIGTERM');
    return {
      finished: logged(app, 'finished').length,
      unfinished: await query(app.databaseUrl, 'table webhook_inbox.jobs'),
    };
  });
  expect(results).toEqual(sameFor(FRAMEWORKS, { finished: 1, unfinished: [] }));
});
