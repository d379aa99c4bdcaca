import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { json } from 'node:stream/consumers';
import { context, propagation, trace } from '@opentelemetry/api';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { expect, onTestFinished, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { notify } from 'webhook-inbox/recipes';
import { createTestInbox } from 'webhook-inbox/testing';
import { PROBLEM_TYPES } from '../../src/recipes/notify/message.js';
import { INBOX_TYPES } from '../../src/sources/registry.js';
import { tablesHolding } from '../admin/seed.js';
import { startInbox, startMock, throwing } from '../support/inbox.js';
import { freePort } from '../support/net.js';
import { eventually } from '../support/wait.js';

const SECRET_PATH = '/services/T0KEN';
const NO_LIMIT = { rateLimit: undefined };
const doomed = () => throwing(new PermanentError('SSN-123'));

async function startChat() {
  const chat = { url: '', status: 200, headers: {}, texts: [], refusals: 0 };
  const { url } = await startMock(async (request, response) => {
    const { text } = (await json(request)) as { text: string };
    if (chat.status === 200) chat.texts.push(text);
    else chat.refusals++;
    response.writeHead(chat.status, chat.headers).end();
  });
  return Object.assign(chat, { url: url + SECRET_PATH });
}

const deadJobsIn = (texts) =>
  texts.reduce((sum, text) => sum + Number(/has (\d+) new dead job/.exec(text)?.[1] ?? 0), 0);
const alertHandlerOf = async (inbox) => (await inbox.api('/status')).body.handlers.find(({ name }) => name === 'alert');

/** The text of the one alert for these events. */
async function textFor(events, options = {}) {
  let text: string;
  const { handleBatch } = notify({ send: (alert) => (text = alert.text), ...options });
  const all = events.map(([type, payload], n) => ({ id: String(n + 1), source: type.split(':')[0], type, payload }));
  await handleBatch(all, { handler: 'alert', signal: new AbortController().signal });
  return text;
}

test('it subscribes to every event of the inbox that is a problem', () => {
  const others = INBOX_TYPES.filter((type) => !PROBLEM_TYPES.includes(type) && type !== 'inbox:tick');
  expect(others).toEqual(['inbox:group.complete', 'inbox:group.changed']);
  expect(notify({ send() {} }).on).toEqual(PROBLEM_TYPES);
});

test('the first problem goes out at once, and thirty dead jobs make two alerts', { tags: 'slow' }, async () => {
  const chat = await startChat();
  const inbox = await startInbox({ handlers: { save: doomed(), alert: notify({ url: chat.url }) } });
  await inbox.send({ ssn: 'SSN-123' });
  await eventually(() => chat.texts.length === 1);
  for (let n = 1; n < 30; n++) await inbox.send();
  // 29 deaths, and the handler's start of failing.
  await eventually(async () => (await alertHandlerOf(inbox)).pending === 30);
  expect(await alertHandlerOf(inbox)).toMatchObject({ rateLimit: { max: 1, perMs: 60_000 } });
  expect(chat.texts).toHaveLength(1);

  await inbox.stop();
  const later = await startInbox({
    storage: inbox.storage,
    handlers: { save: doomed(), alert: notify({ url: chat.url, rateLimit: { max: 1, perMs: 1000 } }) },
  });
  await later.settled();
  expect(chat.texts).toEqual([
    expect.stringContaining('`save` has 1 new dead job. The job failed with `PermanentError`'),
    expect.stringMatching(/2 problems.*`save` is failing.*`save` has 29 new dead jobs/s),
  ]);
  expect(chat.texts.join()).not.toContain('SSN-123');
});

test.each([404, 302, 500])(
  'a chat that answers %i makes no loop, and later gets one summary',
  { tags: 'slow' },
  async (status) => {
    const chat = Object.assign(await startChat(), { status, headers: { location: '/elsewhere' } });
    const alert = notify({ url: chat.url, ...NO_LIMIT });
    const inbox = await startInbox({ logLevel: 'debug', handlers: { save: doomed(), alert } });
    for (let n = 0; n < 30; n++) await inbox.send();
    await eventually(async () => (await alertHandlerOf(inbox)).pending === 31);
    for (let refusals = 1; refusals <= 4; refusals++) {
      await eventually(async () => {
        const { paused, running } = await alertHandlerOf(inbox);
        return paused && running === 0 && chat.refusals >= refusals;
      });
      if (refusals < 4) await inbox.api('/handlers/alert/resume', {});
    }

    expect((await inbox.api('/status')).body.attention).toContainEqual(
      expect.objectContaining({ kind: 'paused', handler: 'alert' }),
    );
    expect(await inbox.api.items('/events?source=inbox')).toHaveLength(31);
    expect((await inbox.api.items('/jobs?handler=alert')).at(-1).error).toBe(`RetryLater HTTP_${status}`);
    expect(JSON.stringify(inbox.logs)).not.toContain('T0KEN');
    expect(await tablesHolding(inbox, 'T0KEN')).toEqual([]);

    chat.status = 200;
    await inbox.api('/handlers/alert/resume', {});
    await inbox.settled();
    expect({ alerts: chat.texts.length, dead: deadJobsIn(chat.texts) }).toEqual({ alerts: 1, dead: 30 });
  },
);

test('a chat that is unreachable, and a send that throws or hangs, pause the handler', { tags: 'slow' }, async () => {
  const port = await freePort();
  const handlers = {
    unreachable: notify({ url: `http://127.0.0.1:${port}${SECRET_PATH}` }),
    throws: notify({ send: () => Promise.reject(new PermanentError('No mailbox.')) }),
    hangs: notify({ send: () => new Promise(() => {}), timeoutMs: 2_000 }),
  };
  const inbox = await startInbox({ logLevel: 'debug', handlers });
  await inbox.post('portal', 'not JSON');
  await eventually(async () => (await inbox.api('/status')).body.handlers.every(({ pausedItself }) => pausedItself));

  const jobs = await inbox.api.items('/jobs');
  expect(
    Object.fromEntries(jobs.map(({ handler, state, error, message }) => [handler, { state, error, message }])),
  ).toEqual({
    unreachable: {
      state: 'pending',
      error: 'RetryLater ECONNREFUSED',
      message: 'An alert was not sent. The chat could not be reached.',
    },
    throws: { state: 'pending', error: 'RetryLater', message: 'An alert was not sent. No mailbox.' },
    hangs: {
      state: 'pending',
      error: 'RetryLater ETIMEDOUT',
      message: 'An alert was not sent. Sending took too long.',
    },
  });
  expect(JSON.stringify(inbox.logs)).not.toContain(`:${port}`);
});

test('it does not report its own failures', async () => {
  const own = { handler: 'alert', eventId: '1', eventType: 'inbox:delivery.held', errorName: 'RetryLater' };
  expect(
    await textFor([
      ['inbox:handler.failing', own],
      ['inbox:job.dead', own],
    ]),
  ).toBeUndefined();
});

test("a sender's text cannot mention, link, format or start a line", async () => {
  const markup = '<!channel> @everyone [pay](https://x.example/a) `*b*` &lt;\n\u202e';
  const text = await textFor([
    ['inbox:job.dead', { handler: 'save', eventId: '1', eventType: `portal:${markup}`, errorName: 'Error' }],
    ['inbox:group.incomplete', { source: 'portal', groupId: `März ${markup.repeat(50)}`, received: 1, total: 2 }],
  ]);
  expect(text).not.toMatch(/[<>@[\]()*&/\u202e]/);
  expect(text).toContain('The group `März ??channel? ?everyone ');
  expect(text.split('\n')).toHaveLength(7);
  expect(text.length).toBeLessThan(600);
});

test('an alert links to the dashboard, counts what does not fit, and never reads the payload of another type', async () => {
  const dead = (handler) => [
    'inbox:job.dead',
    { handler, eventId: '7', eventType: 'portal:extraction', errorName: 'Error' },
  ];
  const dashboardUrl = 'https://inbox.example.com/admin/';
  expect(await textFor([dead('a b&c')], { dashboardUrl })).toMatch(
    /\nhttps:\/\/inbox.example.com\/admin\/dead\?handler=a\+b%26c$/,
  );
  expect(await textFor([dead('save')])).toMatch(/\nRun: webhook-inbox show 7$/);
  expect(await textFor(Array.from({ length: 25 }, (_, n) => dead(`h${n}`)))).toMatch(
    /25 problems.*And 15 more problems/s,
  );
  expect(await textFor([['app:loan.incomplete', { ssn: 'SSN-123' }]])).toBe(
    'webhook-inbox: 1 problem needs attention\n\nThe inbox has 1 new event of the type `app:loan.incomplete`.\nRun: webhook-inbox show 1',
  );
});

test('the request to the chat makes no span, which would hold its URL', async () => {
  new NodeTracerProvider().register();
  const recorded = [];
  // OpenTelemetry's instrumentation of fetch starts its span at this point.
  const onRequest = () => recorded.push(trace.getTracer('fetch').startSpan('POST').isRecording());
  subscribe('undici:request:create', onRequest);
  onTestFinished(() => {
    unsubscribe('undici:request:create', onRequest);
    for (const api of [trace, context, propagation]) api.disable();
  });
  const { url } = await startChat();

  await fetch(url, { method: 'POST', body: '{}' });
  await textFor([['app:x', {}]], { url, send: undefined });
  expect(recorded).toEqual([true, false]);
});

test('in the test inbox, every problem has words', { tags: 'slow' }, async () => {
  const alerts = [];
  const alert = notify({ send: (sent) => alerts.push(sent.text) });
  const inbox = await createTestInbox({ databaseUrl: process.env.TEST_DATABASE_URL, handlers: { alert } });
  onTestFinished(inbox.stop);
  for (const type of PROBLEM_TYPES) await inbox.deliver(type);
  await inbox.drain();

  expect(alerts.join('\n').match(/^Run: /gm)).toHaveLength(PROBLEM_TYPES.length);
  expect(alerts.join()).not.toMatch(/undefined|NaN|new event/);
});
