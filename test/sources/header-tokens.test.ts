import { describe, expect, test } from 'vitest';
import { basicAuth, createInbox, defineSource, headerToken, z } from 'webhook-inbox';
import { createTestInbox } from 'webhook-inbox/testing';
import { examplesOf } from '../docs/pages.js';
import { recorder, startInbox } from '../support/inbox.js';
import { makeProject } from '../support/project.js';
import { post } from '../support/sender.js';

const [TOKEN, PREVIOUS, WRONG] = ['current', 'previous', 'wrong'].map((word) => word.padEnd(32, '0'));
const basic = (credentials) => ({ authorization: `Basic ${btoa(credentials)}` });

const sourceWith = (signature, fields) =>
  defineSource({
    secretEnv: 'KEY',
    signature,
    headers: ['x-kind'],
    envelope: z.looseObject({ id: z.string() }),
    events: {},
    typeOf: () => 'event',
    dedupeKey: (payload) => payload.id,
    sample: () => ({ id: 'sample' }),
    ...fields,
  });

const outcomeOf = ({ status, body }) => `${status} ${body.status ?? body.error.code}`;

describe.each([
  ['basicAuth', basicAuth(), (token) => `ann:${token}`, (token) => basic(`ann:${token}`)],
  ['headerToken', headerToken('X-Api-Key'), (token) => token, (token) => ({ 'x-api-key': token })],
])('%s', (_name, scheme, keyOf, headersOf) => {
  const sources = { plain: sourceWith(scheme), off: sourceWith(scheme) };

  test('only a current or previous token is accepted, and no token is stored, logged or counted', async () => {
    const inbox = await startInbox({
      sources,
      keys: { plain: [TOKEN, PREVIOUS].map(keyOf) },
      handlers: { handler: recorder() },
      logLevel: 'debug',
    });
    const send = async (id, headers, path = 'plain') =>
      outcomeOf(await inbox.post(path, JSON.stringify({ id }), headers));

    expect({
      current: await send('1', headersOf(TOKEN)),
      previous: await send('2', headersOf(PREVIOUS)),
      invalid: await send(3, headersOf(TOKEN)),
      wrong: await send('4', headersOf(WRONG)),
      longer: await send('5', headersOf(`${TOKEN}0`)),
      none: await send('6', {}),
      inUrl: await send('7', {}, `plain/${TOKEN}`),
      withoutKey: await send('8', headersOf(TOKEN), 'off'),
    }).toEqual({
      current: '200 accepted',
      previous: '200 accepted',
      invalid: '202 held',
      wrong: '401 token_mismatch',
      longer: '401 token_mismatch',
      none: '401 signature_missing',
      inUrl: '404 unknown_source',
      withoutKey: '404 unknown_source',
    });

    const metrics = await (await fetch(`${inbox.adminUrl}/metrics`)).text();
    // Stopping writes what waits in memory.
    await inbox.stop();
    const { sql } = await startInbox({ storage: inbox.storage });
    const tables = await sql(`select tablename from pg_tables where schemaname = 'webhook_inbox'`);
    const stored = {};
    for (const { tablename } of tables) stored[tablename] = await sql(`select * from webhook_inbox.${tablename}`);
    const everything = JSON.stringify([stored, inbox.logs, metrics], (_key, value) =>
      value?.type === 'Buffer' ? String(Buffer.from(value.data)) : value,
    );
    expect({
      events: stored.events.filter(({ source }) => source === 'plain').length,
      held: stored.held.length,
      unverified: stored.unverified.length,
    }).toEqual({ events: 2, held: 1, unverified: 0 });
    for (const token of [TOKEN, PREVIOUS, WRONG]) {
      expect(everything).not.toContain(token);
      expect(everything).not.toContain(btoa(keyOf(token)));
    }
  });

  test('the test inbox sends the token', { tags: 'slow' }, async ({ onTestFinished }) => {
    const inbox = await createTestInbox({ sources, handlers: {} });
    onTestFinished(inbox.stop);
    expect(await inbox.deliver('plain:event')).toEqual({ status: 'accepted' });
  });

  test('a weak token, or a source that would store the token, stops the start', () => {
    const start = (token, fields) => () =>
      createInbox({
        databaseUrl: 'postgres://localhost/unused',
        sources: { plain: sourceWith(scheme, fields) },
        keys: { plain: keyOf(token) },
      });
    const [header] = Object.keys(headersOf(TOKEN));

    expect(start(TOKEN)).not.toThrow();
    expect(start(TOKEN.slice(1))).toThrow(/keys.plain must have.* at least 32 characters/);
    expect(start(`${TOKEN}\n1`)).toThrow('keys.plain goes in a header');
    expect(start(TOKEN, { headers: [header.toUpperCase()] })).toThrow(
      `headers lists "${header}", which holds the token`,
    );
  });
});

test('basicAuth checks the user name if the key has one, and asks a client for its password', async () => {
  const sources = { named: sourceWith(basicAuth()), anyone: sourceWith(basicAuth()) };
  const inbox = await startInbox({ sources, keys: { named: `ann:${TOKEN}:x`, anyone: TOKEN } });
  const statusOf = async (source, headers) => (await inbox.post(source, '{"id":"1"}', headers)).status;

  expect({
    named: await statusOf('named', basic(`ann:${TOKEN}:x`)),
    otherUser: await statusOf('named', basic(`bob:${TOKEN}:x`)),
    anyUser: await statusOf('anyone', basic(`bob:${TOKEN}`)),
    noPassword: await statusOf('anyone', basic(TOKEN)),
    notBasic: await statusOf('anyone', { authorization: `Bearer ${TOKEN}` }),
  }).toEqual({ named: 200, otherUser: 401, anyUser: 200, noPassword: 401, notBasic: 401 });
  expect((await inbox.post('named', '{}', {})).headers.get('www-authenticate')).toBe('Basic realm="webhooks"');
});

test('headerToken takes a bearer token, and a refusal names the header', async () => {
  const inbox = await startInbox({ sources: { s: sourceWith(headerToken('authorization')) }, keys: { s: TOKEN } });
  const send = async (token) => (await inbox.post('s', '{"id":"1"}', { authorization: `Bearer ${token}` })).body;

  expect(await send(TOKEN)).toEqual({ status: 'accepted' });
  expect((await send(WRONG)).error.message).toBe('The token in the authorization header is wrong.');
});

test.each([() => headerToken(), () => headerToken(TOKEN), () => basicAuth({ password: TOKEN })])(
  'a token cannot be given to a scheme: %s',
  (make) => {
    expect(make).toThrow(/^(?!.*current).*The secret goes in the variable that secretEnv names/);
  },
);

test("send and doctor work with the manual's sources, and print no token", { tags: 'slow' }, async () => {
  const project = await makeProject(
    { ...examplesOf('docs/senders/unsigned.md'), 'event.json': '{"id":"1","type":"paid"}' },
    { PAYMENTS_LOGIN: `inbox:${TOKEN}`, FORMS_TOKEN: PREVIOUS },
  );
  const service = await project.serve();
  const run = async (args, variables) => {
    const { stdout, stderr } = await project.run([...args, '--url', service.url], variables);
    expect(stdout + stderr).not.toMatch(/(current|previous|wrong)0/);
    return stdout + stderr;
  };

  expect(await run(['send', 'payments', 'event.json'])).toContain('200 {"status":"accepted"}');
  expect(await run(['send', 'forms', 'event.json'])).toContain('200 {"status":"accepted"}');
  expect(await run(['send', 'forms', 'event.json'], { FORMS_TOKEN: WRONG })).toContain('token_mismatch');
  expect(await run(['doctor'], { FORMS_TOKEN: WRONG })).toMatch(
    /the service has another FORMS_TOKEN.*the service has PAYMENTS_LOGIN, at \S+\/webhooks\/payments\./s,
  );
  expect((await post(service.url, 'payments', '{"id":"2","type":"paid"}', basic(`inbox:${TOKEN}`))).status).toBe(200);
});
