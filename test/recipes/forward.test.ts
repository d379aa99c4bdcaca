import { randomBytes } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { defineSource, hexSignature, z } from 'webhook-inbox';
import { forward } from 'webhook-inbox/recipes';
import { startInbox, startMock } from '../support/inbox.js';
import { KEYS, portalBody, sign } from '../support/sender.js';
import { eventually, sleep } from '../support/wait.js';

const secret = `whsec_${randomBytes(24).toString('base64')}`;

test('the official library verifies what is forwarded, under one id through retries, with numbers exact', async () => {
  const statuses = [500, 302, 204];
  const received = [];
  const { url } = await startMock(async (request, response) => {
    const body = await text(request);
    received.push({
      id: request.headers['webhook-id'],
      body,
      message: new Webhook(secret).verify(body, request.headers),
    });
    response.writeHead(statuses.shift(), { location: '/' }).end();
  });
  const inbox = await startInbox({ handlers: { onward: forward({ on: '*', url, secret, retryDelayMs: () => 0 }) } });
  await inbox.post('portal', `\ufeff${portalBody({ name: 'Zoë', n: 0 }).replace('"n":0', '"n":12345678901234567890')}`);

  const [job] = await inbox.settled();
  expect(job).toMatchObject({ state: 'done', attempts: 3 });
  expect(new Set(received.map(({ id }) => id)).size).toBe(1);
  expect(received[2].message).toMatchObject({ type: 'portal:extraction', eventId: job.eventId, data: { name: 'Zoë' } });
  expect(received[2].body).toContain('12345678901234567890');
});

/** The service gives these `[status, headers]` in turn, and then 200. */
async function against(answers, options = {}, inboxOptions = {}) {
  const received = [];
  const { url } = await startMock(async (request, response) => {
    received.push({ headers: request.headers, body: await text(request) });
    response.writeHead(...(answers.shift() ?? [200])).end();
  });
  const onward = forward({ on: '*', url, secret, ...options });
  const inbox = await startInbox({ handlers: { onward }, ...inboxOptions });
  return { inbox, received, pause: async () => (await inbox.api('/status')).body.handlers[0].paused };
}

test('after a 410 the job is dead, and nothing more is sent until the handler is resumed', async () => {
  const { inbox, received, pause } = await against([[410]]);
  await inbox.send();
  expect(await inbox.settled()).toMatchObject([{ state: 'dead', attempts: 1 }]);
  expect(await pause()).toBeTruthy();

  await inbox.send();
  await sleep(300);
  expect(received).toHaveLength(1);
  await inbox.api('/handlers/onward/resume', {});
  expect(await inbox.settled()).toMatchObject([{ state: 'dead' }, { state: 'done' }]);
});

test.each([
  [503, '3600', true],
  [429, new Date(Date.now() + 3_600_000).toUTCString(), true],
  [500, '3600', false],
])('a %i is not sent again before its Retry-After, and counts as no attempt', async (status, wait, pauses) => {
  const { inbox, pause } = await against([[status, { 'retry-after': wait }]], { retryDelayMs: () => 0 });
  await inbox.send();

  await eventually(async () => {
    const [job] = await inbox.sql(`select attempts from webhook_inbox.jobs where due_at > now() + '45 minutes'`);
    return job?.attempts === 0;
  });
  expect(Boolean(await pause())).toBe(pauses);
});

test('the log has the status of a failure', async () => {
  const { inbox } = await against([[418], [502]], { retryDelayMs: () => 0 });
  await inbox.send();

  expect(await inbox.settled()).toMatchObject([{ state: 'done', attempts: 3 }]);
  expect(JSON.stringify(inbox.logs)).toMatch(/HTTP_418.*HTTP_502/);
});

test('a form goes on as JSON with its listed headers, and so do emitted events, under either secret', async () => {
  const previousSecret = randomBytes(32).toString('base64');
  const received = [];
  const { url } = await startMock(async (request, response) => {
    const body = await text(request);
    new Webhook(previousSecret).verify(body, request.headers);
    received.push(new Webhook(secret).verify(body, request.headers));
    response.end();
  });
  const forms = defineSource({
    secretEnv: 'FORMS_KEY',
    signature: hexSignature('x-signature'),
    envelope: z.looseObject({ id: z.string() }),
    events: {},
    headers: ['x-shop'],
    forms: true,
    typeOf: () => 'sent',
    dedupeKey: ({ id }) => id,
  });
  const inbox = await startInbox({
    sources: { forms },
    keys: { forms: KEYS.portal },
    handlers: {
      onward: forward({ on: ['*', 'app:*'], url, secret, previousSecret }),
      note: { on: 'forms:sent', handle: (_event, { emit }) => emit('app:noted', { sum: 'a=b' }) },
    },
  });
  const body = 'id=1&text=Zo%C3%AB+%22Z%22';
  await inbox.post('forms', body, { 'x-signature': sign(body), 'x-shop': 'north' });

  await eventually(() => received.length === 2);
  const [emitted, form] = received.sort((a, b) => a.type.localeCompare(b.type));
  expect(form).toMatchObject({
    type: 'forms:sent',
    headers: { 'x-shop': 'north' },
    data: { id: '1', text: 'Zoë "Z"' },
  });
  expect(emitted).toMatchObject({ type: 'app:noted', parentId: form.eventId, data: { sum: 'a=b' } });
});
