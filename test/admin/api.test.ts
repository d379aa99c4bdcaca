import { expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { recorder, startInbox } from '../support/inbox.js';
import { call, portalBody, TOKEN, talonicBody } from '../support/sender.js';
import { eventually } from '../support/wait.js';

function fixable() {
  const handler = recorder('portal:*', {
    broken: true,
    handle(event) {
      if (handler.broken && event.payload.bad) throw new PermanentError(`cannot read ${event.dedupeKey}`);
      handler.events.push(event);
    },
  });
  return handler;
}

test('the API needs the token, and is off without one', async () => {
  const inbox = await startInbox();
  for (const authorization of ['', 'Bearer', 'Bearer wrong', TOKEN]) {
    expect((await call(`${inbox.adminUrl}/api/events`, { headers: { authorization } })).status).toBe(401);
  }
  await inbox.stop();
  const tokenless = await startInbox({ storage: inbox.storage, adminToken: undefined });
  expect(
    (await call(`${tokenless.adminUrl}/api/events`, { headers: { authorization: 'Bearer undefined' } })).status,
  ).toBe(401);
  expect([(await fetch(tokenless.adminUrl)).status, (await fetch(`${tokenless.adminUrl}/metrics`)).status]).toEqual([
    404, 200,
  ]);
});

test('listings filter by source, type, handler, state, time and text', async () => {
  const inbox = await startInbox({ handlers: { picky: fixable(), all: recorder() } });
  await inbox.send({ eventId: 'early', bad: true });
  // Times have milliseconds, so the next event must arrive in a later one.
  const sentAt = Date.now();
  await eventually(() => Date.now() > sentAt);
  await inbox.post(
    'portal',
    portalBody({ eventId: 'escaped', file: 'März/a.pdf' }).replace('ä', '\\u00e4').replace('/', '\\/'),
  );
  await inbox.post('talonic', talonicBody('job.started', { file: 'März/a.pdf' }, { delivery_id: 'late' }));
  await inbox.settled();
  const keys = async (query) =>
    (await inbox.api.items(`/events?${new URLSearchParams(query)}`)).map(({ dedupeKey }) => dedupeKey);
  const [, { receivedAt }] = await inbox.api.items('/events?type=*');

  expect(await keys({ source: 'portal' })).toEqual(['escaped', 'early']);
  expect(await keys({ type: 'talonic:job.*' })).toEqual(['late']);
  expect(await keys({ handler: 'picky', state: 'done' })).toEqual(['escaped']);
  expect(await keys({ state: 'dead' })).toEqual(['early']);
  expect(await keys({ type: '*', since: receivedAt })).toEqual(['late', 'escaped']);
  expect(await keys({ type: '*', since: '1h', until: receivedAt.replace('T', ' ').replace('Z', '') })).toEqual([
    'early',
  ]);
  const day = receivedAt.slice(0, 10);
  expect(await keys({ since: day, until: day, containing: 'escaped' })).toEqual(['escaped']);
  expect(await keys({ until: day, containing: 'escaped' })).toEqual([]);
  for (const since of ['2H', '2 hours ago', '1.5d', 'Yesterday'])
    expect(await keys({ type: 'job.started', since })).toEqual(['late']);
  expect(await keys({ type: 'job.*', handler: ' ALL', state: 'Done' })).toEqual(['late']);
  expect(await keys({ containing: 'März/a.pdf' })).toEqual(['late', 'escaped']);
  expect(await keys({ containing: "%' or \0" })).toEqual([]);
  expect(await inbox.api.items('/jobs?state=dead')).toMatchObject([{ handler: 'picky', message: 'cannot read early' }]);
});

test('a bad filter is refused with its name', async () => {
  const inbox = await startInbox({ handlers: { invoices: recorder() } });
  const cases = {
    'since=01/02/2027': 'since must be',
    'until=2027-02-30': 'until must be',
    'until=6M': 'until must be',
    'since=1h&until=2h': 'since is later than until',
    'state=gone': 'state must be',
    'cursor=x': 'cursor must',
    'handler=invoice': 'Did you mean "invoices"?',
    'state=missed': 'needs a handler',
    'sorce=a': 'sorce',
    'limit=5000': 'limit must',
  };
  for (const [query, message] of Object.entries(cases))
    expect((await inbox.api(`/jobs?${query}`)).body.error.message).toContain(message);
  expect((await inbox.api('/events/99999999999999999999')).status).toBe(400);
  expect((await inbox.api('/events/1')).status).toBe(404);
});

test.each(['/events?type=*', '/events?state=done', '/jobs?', '/jobs?containing=Processed'])(
  'paging through %s gives every row once',
  async (path) => {
    const inbox = await startInbox({ handlers: { 'a:b': fixable(), c: recorder(), d: recorder() } });
    await Promise.all(Array.from({ length: 11 }, (_, n) => inbox.send({ bad: n % 2, webhookType: `t${n % 3}` })));
    await inbox.settled();
    const paged = [];
    for (let cursor = ''; cursor !== null; ) {
      const { body } = await inbox.api(`${path}&limit=4&cursor=${encodeURIComponent(cursor)}`);
      paged.push(...body.items);
      cursor = body.nextCursor;
    }

    expect(paged).toHaveLength(path.startsWith('/jobs') ? 33 : 11);
    expect(paged).toEqual(await inbox.api.items(path));
  },
);

test('replay takes dead jobs, done ones only by handler, and never those of a handler that is not replayable', async () => {
  const [picky, pay] = [fixable(), recorder('*', { replayable: false })];
  const inbox = await startInbox({ handlers: { picky, pay } });
  await inbox.send({ bad: true });
  await inbox.send();
  await inbox.settled();
  picky.broken = false;

  expect((await inbox.api('/replay', { dryRun: true })).body.count).toBe(1);
  expect(await inbox.api.items('/jobs?state=dead')).toHaveLength(1);
  expect((await inbox.api('/replay', {})).body.count).toBe(1);
  await inbox.settled();
  expect((await inbox.api('/replay', { state: 'done' })).status).toBe(400);
  expect((await inbox.api('/replay', { state: 'done', handler: 'pay' })).status).toBe(409);
  expect((await inbox.api('/replay', { state: 'missed', handler: 'pay' })).status).toBe(409);
  expect((await inbox.api('/replay', { state: 'missed', handler: 'pay', force: true })).body.count).toBe(0);
  expect((await inbox.api('/replay', { state: 'done', handler: 'picky' })).body.count).toBe(2);
  const [{ eventId }] = await inbox.settled();
  expect([picky.events.length, pay.events.length]).toEqual([4, 2]);
  const { attempts } = (await inbox.api(`/events/${eventId}`)).body;
  expect(attempts.filter(({ handler }) => handler === 'picky').map(({ outcome }) => outcome)).toEqual([
    'dead',
    'done',
    'done',
  ]);
});

test('a new handler gets earlier events only through a replay, and once however often that is asked', async () => {
  const before = await startInbox();
  await before.send();
  await before.post('talonic', talonicBody('job.started'));
  await before.stop();
  const late = recorder('portal:*');
  const inbox = await startInbox({ storage: before.storage, handlers: { late } });

  expect(await inbox.api.items('/jobs?state=missed&handler=late')).toMatchObject([
    { type: 'portal:extraction', state: 'missed' },
  ]);
  await Promise.all([1, 2, 3].map(() => inbox.api('/replay', { state: 'missed', handler: 'late' })));
  await inbox.settled();
  expect(late.events).toHaveLength(1);
});

test('missed events are found far apart in a long history, each once', async () => {
  const inbox = await startInbox({ handlers: { late: recorder() } });
  // A search takes 10,000 events at a time, so these lie at the edges of its stretches and beyond empty ones.
  const missed = [40_001, 40_000, 20_001, 3, 2, 1];
  await inbox.sql(
    `with made as (
       insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body)
       select n, gen_random_uuid(), 2, 'portal', 'portal:extraction', n, '', '{}' from generate_series(1, 50000) n
       returning id, type)
     insert into webhook_inbox.done_jobs (event_id, handler, type, attempts, duration_ms)
     select id, 'late', type, 1, 0 from made where id <> all ($1)`,
    [missed],
  );
  await inbox.sql('analyze webhook_inbox.events, webhook_inbox.done_jobs');

  const found = [];
  let cursor = '50001';
  while (cursor) {
    const { body } = await inbox.api(`/jobs?state=missed&handler=late&limit=2&cursor=${cursor}`);
    found.push(...body.items.map(({ eventId }) => Number(eventId)));
    cursor = body.nextCursor;
  }
  expect(found).toEqual(missed);
});

test('a pause outlasts a restart, and its jobs run on resume', async () => {
  const [handler, other] = [recorder(), recorder()];
  const before = await startInbox({ handlers: { handler, other } });
  await before.api('/handlers/handler/pause', {});
  await before.send();
  await before.stop();
  const inbox = await startInbox({ storage: before.storage, handlers: { handler, other } });
  await inbox.send();
  await eventually(() => other.events.length === 2);
  // A replayed job is found by polling, so the worker has looked for work while the pause was on.
  await eventually(async () => (await inbox.api.items('/jobs?handler=other&state=done')).length === 2);
  await inbox.api('/replay', { state: 'done', handler: 'other' });
  await eventually(() => other.events.length === 4);
  expect(await inbox.api.items('/jobs?handler=handler&state=pending')).toHaveLength(2);
  expect(handler.events).toEqual([]);

  await inbox.api('/handlers/handler/resume', {});
  await inbox.settled();
  expect(handler.events).toHaveLength(2);
});

test('jobs of a removed handler wait and are reported until it is forgotten, and a narrowed one gets no more', async () => {
  const before = await startInbox({ handlers: { kept: recorder('*'), removed: recorder() } });
  await before.stop();
  const inbox = await startInbox({ storage: before.storage, handlers: { kept: recorder('talonic:*') } });
  await inbox.send();

  expect((await inbox.api('/status')).body.handlers).toMatchObject([
    { name: 'kept', pending: 0, processes: 1 },
    { name: 'removed', unserved: 1, processes: 0 },
  ]);
  expect((await inbox.api('/handlers/kept/forget', {})).status).toBe(409);
  expect((await inbox.api('/handlers/removed/forget', {})).body.cancelled).toBe(1);
  await inbox.send();
  expect(await inbox.api.items('/jobs')).toEqual([]);
  expect((await inbox.api('/status')).body.handlers).toMatchObject([{ name: 'kept' }]);
});
