import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { PermanentError, portal, z } from 'webhook-inbox';
import { effectsOf, gate, recorder, startInbox, withEffects } from '../support/inbox.js';
import { portalBody, sign } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { tablesHolding } from './seed.js';

const quoting = (on) => ({
  on,
  handle({ payload }) {
    if (payload.customer) throw new PermanentError(`cannot read ${payload.customer}`);
  },
});

test('erase removes every trace of a text, spares the rest, and no redelivery brings it back', async () => {
  const inbox = await startInbox({ handlers: { quoting: quoting('*') } });
  const deliver = async () => [
    await inbox.send({ eventId: 'theirs', customer: 'acme' }),
    await inbox.send({ eventId: 'theirs', customer: 'acme', resent: true }),
    await inbox.post('portal', 'acme, not JSON'),
  ];
  await deliver();
  await inbox.send({ customer: 'other' });
  await inbox.settled();
  expect(await tablesHolding(inbox, 'acme')).toEqual(['attempts', 'events', 'held']);

  for (const blank of [{}, { source: 'portal', containing: '' }, { source: 'portal', id: '' }, { source: ' ' }]) {
    expect((await inbox.api('/erase', blank)).status).toBe(400);
  }
  expect((await inbox.api('/erase', { containing: 'acme', force: true, dryRun: true })).body.count).toBe(3);
  expect((await inbox.api('/erase', { containing: 'acme', force: true })).body.count).toBe(3);

  expect((await deliver()).map(({ body }) => body.status)).toEqual(['duplicate', 'duplicate', 'held']);
  expect((await inbox.send({ eventId: 'theirs', customer: 'acme', reworded: true })).body.status).toBe('duplicate');
  expect(await tablesHolding(inbox, 'acme')).toEqual([]);
  const jobs = await inbox.settled();
  expect(jobs).toMatchObject([{ state: 'dismissed', message: null }, { message: 'cannot read other' }]);
  expect((await inbox.api('/replay', { state: 'missed', handler: 'quoting' })).body.count).toBe(0);
});

test('a job that is running when its event is erased commits nothing', async () => {
  const [started, finish] = [gate(), gate()];
  const handle = async (_event, { db }) => {
    started.open();
    await finish.opened;
    await db.query(`insert into effects values ('late')`);
  };
  const inbox = await startInbox({ handlers: { slow: withEffects({ handle }) } });
  await inbox.send();
  await started.opened;
  await inbox.api('/erase', { source: 'portal', force: true });
  finish.open();

  await eventually(() => inbox.logs.some(({ msg }) => msg.includes('taken over or cancelled')));
  expect(await effectsOf(inbox)).toEqual([]);
});

test("erasing a part also removes what its group's handler said of it", async () => {
  const handle = async (_event, { parts }) => {
    for await (const { payload } of parts()) throw new PermanentError(`cannot file ${payload.customer}`);
  };
  const inbox = await startInbox({ handlers: { filing: { on: 'inbox:group.complete', handle } } });
  await inbox.send({ customer: 'acme', extractionGroupId: 'g', extractionGroupIndex: 0, extractionGroupTotal: 1 });
  expect(await inbox.settled()).toMatchObject([{ state: 'dead', message: 'cannot file acme' }]);

  await inbox.api('/erase', { containing: 'acme', force: true });
  expect(await tablesHolding(inbox, 'acme')).toEqual([]);
});

test('an event that a job still needs is left and named, unless the erasure is forced', async () => {
  const inbox = await startInbox({ handlers: { quoting: quoting('*') } });
  await inbox.send({ rows: ['acme'] });
  await inbox.send({ rows: ['acme', 'other'], customer: 'other' });
  const [, dead] = await inbox.settled();

  const left = [{ id: dead.eventId, why: expect.stringContaining('dead job of quoting') }];
  expect((await inbox.api('/erase', { containing: 'acme', dryRun: true })).body).toMatchObject({ count: 1, left });
  expect((await inbox.api('/erase', { containing: 'acme' })).body).toMatchObject({ count: 1, left });
  expect(await inbox.api.items('/jobs?state=dead&containing=other')).toHaveLength(1);
  expect((await inbox.api('/erase', { containing: 'acme', force: true })).body).toMatchObject({ count: 1, left: [] });
});

test('an erasure never edits the audit, and refuses a reason that contains its text', async () => {
  const inbox = await startInbox({ handlers: { quoting: quoting('*') } });
  await inbox.send({ customer: 'acme' });
  await inbox.settled();
  await inbox.api('/dismiss', { containing: 'acme', message: 'read acme', reason: 'ticket 14217' });

  for (const request of [{ containing: '"acme"' }, { containing: 'cme', dryRun: true }, { message: 'acme' }]) {
    const { body } = await inbox.api('/erase', { ...request, reason: 'ACME asked' });
    expect(body.error).toMatchObject({ code: 'bad_request', field: 'reason' });
  }
  await inbox.api('/erase', { containing: '"42"', reason: 'ticket 4242' });
  await inbox.api('/erase', { containing: '"acme"', reason: 'ticket 7' });

  expect(await tablesHolding(inbox, 'acme')).toEqual([]);
  expect(await inbox.api.items('/audit')).toMatchObject([
    { action: 'erase', count: 1, reason: 'ticket 7', filter: { containing: '(not kept)' } },
    { action: 'erase', count: 0, reason: 'ticket 4242' },
    { action: 'dismiss', count: 1, reason: 'ticket 14217' },
  ]);
});

test('erasing an event erases all that came from it, with their keys, conflicts and timers', async () => {
  let version = 1;
  const rows = 30;
  const handlers = {
    split: {
      on: 'portal:*',
      handle({ payload }, { emit }) {
        emit('app:saved', { name: payload.name, version }, { key: payload.name });
        for (let n = 0; n < payload.rows; n++) emit('app:row', { name: payload.name }, { key: `${payload.name}/${n}` });
      },
    },
    plan: { on: 'app:saved', handle: ({ payload }, { emit }) => emit('app:remind', payload, { delayMs: 3_600_000 }) },
    remind: recorder('app:remind'),
  };
  const inbox = await startInbox({ handlers });
  const count = async (path) => (await inbox.api.items(path)).length;
  await inbox.send({ name: 'acme', rows });
  await inbox.send({ name: 'other', rows: 0 });
  await eventually(async () => (await count('/jobs?state=scheduled')) === 2);
  const [, { id }] = await inbox.api.items('/events?source=portal');
  version = 2;
  await inbox.api('/replay', { id, state: 'done', handler: 'split' });
  await eventually(async () => (await count('/held')) === 1);
  expect((await inbox.api(`/events/${id}`)).body).toMatchObject({
    childCount: rows + 1,
    childIds: { length: 20 },
  });

  expect((await inbox.api('/erase', { id })).body).toMatchObject({
    count: 0,
    left: [{ why: expect.stringContaining('remind') }],
  });
  expect((await inbox.api('/erase', { id, force: true })).body).toMatchObject({ count: 1, emitted: rows + 2 });
  expect(await tablesHolding(inbox, 'acme')).toEqual([]);
  expect(await count('/jobs?state=scheduled&containing=other')).toBe(1);
  expect((await inbox.api('/emit', { type: 'app:saved', key: 'acme', payload: 'acme' })).body.status).toBe('duplicate');
  expect(await tablesHolding(inbox, 'acme')).toEqual([]);
});

test.runIf(ON_POSTGRES)('events that a job commits during the erasure of its event are erased too', async () => {
  const handle = async ({ payload }, { db, emit }) => {
    await db.query(`insert into effects values ('written')`);
    emit('app:saved', { name: payload.name }, { key: 'k' });
  };
  const inbox = await startInbox({ handlers: { slow: withEffects({ handle }) } });
  // Stops the job between its completion and its commit, for as long as the test holds the lock.
  await inbox.sql(`create function stall() returns trigger language plpgsql
    as 'begin perform pg_advisory_xact_lock(7); return null; end'`);
  await inbox.sql(`create trigger stall after insert on webhook_inbox.done_jobs for each row execute function stall()`);
  const holder = new pg.Client(inbox.storage.databaseUrl);
  await holder.connect();
  onTestFinished(() => holder.end());
  const waiting = (count) =>
    eventually(async () => {
      const { rowCount } = await holder.query(
        `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`,
      );
      return rowCount >= count;
    });
  await holder.query('select pg_advisory_lock(7)');
  await inbox.send({ name: 'acme' });
  await waiting(1);

  const erasing = inbox.api('/erase', { source: 'portal', force: true });
  await waiting(2);
  await holder.query('select pg_advisory_unlock(7)');
  expect((await erasing).body).toMatchObject({ count: 1, emitted: 1 });
  expect(await tablesHolding(inbox, 'acme')).toEqual([]);
});

test('erasing an event also removes its bytes from when they were held as invalid', async () => {
  const before = await startInbox({ sources: { portal: { ...portal(), envelope: z.never() } } });
  await before.send({ eventId: 'once invalid', customer: 'acme' });
  await before.stop();
  const inbox = await startInbox({ storage: before.storage });
  await inbox.send({ eventId: 'once invalid', customer: 'acme' });

  await inbox.api('/erase', { type: 'portal:extraction' });
  expect(await tablesHolding(inbox, 'acme')).toEqual([]);
});

test("erasing a part erases what its group's handler emitted, once that has no unfinished job", async () => {
  const summarise = {
    on: 'inbox:group.complete',
    async handle(_event, { parts, emit }) {
      for await (const { payload } of parts())
        emit('app:form', { borrower: payload.borrower }, { key: payload.borrower });
    },
  };
  const inbox = await startInbox({ handlers: { summarise, file: { on: 'app:form', handle() {} } } });
  await inbox.api('/handlers/file/pause', {});
  await inbox.send({
    eventId: 'part',
    borrower: 'acme',
    extractionGroupId: 'zip',
    extractionGroupIndex: 0,
    extractionGroupTotal: 1,
  });
  await eventually(async () => (await inbox.api.items('/events?source=app')).length === 1);
  const erase = async () => (await inbox.api('/erase', { source: 'portal' })).body;

  expect(await erase()).toMatchObject({ count: 0, leftCount: 1 });
  await inbox.api('/handlers/file/resume', {});
  await inbox.settled();
  expect(await erase()).toMatchObject({ emitted: 1, leftCount: 0 });
  expect(await tablesHolding(inbox, 'acme')).toEqual([]);
});

const heldBodies = async (inbox) =>
  (
    await inbox.sql(
      `select convert_from(body, 'UTF8') as body from webhook_inbox.held where body is not null order by id`,
    )
  ).map(({ body }) => body);

test("an erasure leaves another customer's emitted conflicts, whether they share its bytes or its key", async () => {
  const decide = {
    on: 'portal:*',
    handle: ({ payload: { key, out } }, { emit }) => emit('app:decision', out, { key }),
  };
  const inbox = await startInbox({ handlers: { decide } });
  const send = (customer, key, out) => inbox.send({ customer, key, out }).then(() => inbox.settled());
  await send('cust_42', 'own', true);
  await send('cust_42', 'shared', 5);
  await send('cust_7', 'other', false);
  await send('cust_7', 'other', true);
  await send('cust_7', 'shared', 8);

  expect((await inbox.api('/erase', { containing: '"cust_42"' })).body).toMatchObject({ emitted: 2 });
  await send('cust_9', 'shared', 9);
  expect(await heldBodies(inbox)).toEqual(['true', '8', '9']);
});

test("an erasure leaves a part whose group's job is unfinished", async () => {
  const inbox = await startInbox({ handlers: { summarise: recorder('inbox:group.complete') } });
  await inbox.api('/handlers/summarise/pause', {});
  await inbox.send({
    customer: 'cust_42',
    extractionGroupId: 'zip',
    extractionGroupIndex: 0,
    extractionGroupTotal: 1,
  });

  expect((await inbox.api('/erase', { containing: '"cust_42"' })).body).toMatchObject({ count: 0, leftCount: 1 });
});

test('erase --unverified deletes only unverified deliveries, and takes no filter that would read them', async () => {
  const inbox = await startInbox();
  const unverified = async () => (await inbox.api('/status')).body.intake.sources[0].unverified.count;
  await inbox.send();
  for (const body of [portalBody(), portalBody()])
    await inbox.post('portal', body, { 'x-signature': sign(body, 'whk_other') });
  await eventually(async () => (await unverified()) === 2);
  const erase = async (request) => (await inbox.api('/erase', { unverified: true, ...request })).body;

  expect((await erase({ containing: 'doc' })).error).toMatchObject({ field: 'containing' });
  expect((await inbox.api('/cancel', { unverified: true })).status).toBe(400);
  expect(await erase({ source: 'talonic' })).toMatchObject({ count: 0 });
  expect(await erase({ dryRun: true })).toMatchObject({ count: 2 });
  expect(await erase({})).toMatchObject({ count: 2, nextCursor: null });
  expect(await unverified()).toBe(0);
  expect(await inbox.api.items('/events?source=portal')).toMatchObject([{ erasedBy: null }]);
  expect((await inbox.api.items('/audit'))[0]).toMatchObject({ count: 2, filter: { unverified: 'true' } });
});
