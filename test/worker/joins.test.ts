import { expect, test } from 'vitest';
import { emitEvent } from '../../src/store/events/emitted.ts';
import { Lineage } from '../../src/store/events/lineage.ts';
import { recorder, startInbox, throwing, withEffects, writeEffect } from '../support/inbox.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const OF = ['returns', 'März "1"', 'fee'];
const loan = (part, more) => ({ kind: 'loan', id: 'L-1', part, of: OF, ...more });

const emitter = withEffects({
  on: 'portal:*',
  async handle({ payload: { group, key, value = 1, writes } }, { emit, db }) {
    if (writes) await writeEffect(db);
    emit('app:part', { value }, { key, group });
  },
});

/** Keeps each of a join's events, with the values of its parts. */
function joinRecorder(on = 'app:loan.*') {
  const seen = [];
  async function handle({ type, payload }, { parts }) {
    const values = [];
    for await (const part of parts()) values.push(part.payload.value);
    seen.push({ type, ...payload, values });
  }
  return { seen, handler: { on, handle, concurrency: 1 } };
}

async function start(handlers, settings) {
  const { seen, handler } = joinRecorder();
  const inbox = await startInbox({ handlers: { emitter, joined: handler, ...handlers }, ...settings });
  const send = async (fields) => {
    await inbox.send(fields);
    return inbox.settled();
  };
  return { inbox, seen, send };
}

test('a join completes once, yields its parts in the order of `of`, and tells of a later part', async () => {
  const system = recorder('inbox:*');
  const { inbox, seen, send } = await start({ system });
  await send({ group: loan('fee'), value: 'c' });
  await send({ group: loan('returns'), value: 'a', writes: true });
  expect(seen).toEqual([]);
  await send({ group: loan(OF[1]), value: 'b' });
  await inbox.api('/replay', { handler: 'emitter', state: 'done' });
  await inbox.settled();
  await send({ group: loan('fee'), value: 'd' });

  expect(seen).toMatchObject([
    { type: 'app:loan.complete', groupId: 'L-1', values: ['a', 'b', 'c'] },
    { type: 'app:loan.changed', groupId: 'L-1', values: ['a', 'b', 'd'] },
  ]);
  expect(system.events).toEqual([]);
});

test('the retry of an older job, at an earlier step, replaces no newer part', async () => {
  function handle({ payload }, { attempt, emit }) {
    if (payload.value === 'old' && attempt === 1) throw new Error('no');
    emit('app:read', payload);
  }
  const read = { on: 'portal:*', retryDelayMs: () => 60_000, handle };
  const { inbox, seen } = await start({ read, emitter: { ...emitter, on: 'app:read' } });
  const group = loan('fee', { of: ['fee'] });
  await inbox.send({ group, value: 'old' });
  await eventually(async () => (await inbox.api.items('/jobs?state=pending'))[0]?.attempts === 1);
  await inbox.send({ group, value: 'better' });
  await eventually(() => seen.length === 1);
  await inbox.api('/retry', { handler: 'read' });
  await inbox.settled();
  expect(seen).toMatchObject([{ values: ['better'] }]);
});

test("a walk over a join whose parts were all replaced reads each of the join's events once", async () => {
  const { inbox } = await start({ joined: recorder('app:none') });
  const ids = [];
  for (const round of [1, 2]) {
    for (let part = 0; part < 20; part++) {
      const group = { kind: 'run', id: 1, part, of: 20 };
      ids.push(
        (await inbox.api('/emit', { type: 'app:row', key: `${round}/${part}`, payload: {}, group })).body.eventId,
      );
    }
  }
  let rowsRead = 0;
  async function query(text, values) {
    const rows = await inbox.sql(text, values);
    rowsRead += rows.length;
    return { rows };
  }
  const lineage = new Lineage();
  await lineage.walk({ query }, ids);
  expect({ rowsRead, reached: lineage.reached.size }).toEqual({ rowsRead: 40 + 21, reached: 40 + 21 });
  expect(lineage.below([ids[7]], () => true)).toHaveLength(21);
  expect(lineage.collect((id) => (ids.includes(id) ? [] : ['paid'])).size).toBe(40 + 21);
});

test('a join times out by its own timeout, names what is missing, and can still complete', async () => {
  const { inbox, seen, send } = await start({}, { groupTimeoutSeconds: 1 });
  await send({ group: { kind: 'loan', id: 'slow', part: 0, of: 2, timeoutMs: 60_000 } });
  await send({ group: { kind: 'loan', id: 7, part: 1, of: 3 } });
  await send({ group: loan('fee', { timeoutMs: 1 }) });
  await eventually(() => seen.length === 2);
  await inbox.settled();
  expect(seen.toSorted((a, b) => a.groupId.localeCompare(b.groupId))).toMatchObject([
    { type: 'app:loan.incomplete', groupId: '7', missing: [0, 2] },
    { type: 'app:loan.incomplete', groupId: 'L-1', missing: OF.slice(0, 2) },
  ]);
  for (const part of OF.slice(0, 2)) await send({ group: loan(part) });
  expect(seen.slice(2)).toMatchObject([{ type: 'app:loan.complete', groupId: 'L-1' }]);
});

test.each([false, true])('the handler of a timeout can emit the missing part (writes: %s)', async (writes) => {
  const group = { kind: 'loan', id: 1, of: ['asked', 'answer'], timeoutMs: 1 };
  async function handle(_event, { emit, db }) {
    if (writes) await writeEffect(db);
    emit('app:part', { value: 'refused' }, { group: { ...group, part: 'answer' } });
  }
  const { inbox, seen, send } = await start(
    { deadline: { on: 'app:loan.incomplete', handle } },
    { groupTimeoutSeconds: 1 },
  );
  await send({ group: { ...group, part: 'asked' } });
  await eventually(() => seen.some(({ type }) => type === 'app:loan.complete'));
  expect((await inbox.settled()).filter(({ handler }) => handler === 'deadline')).toMatchObject([
    { state: 'done', attempts: 1 },
  ]);
});

test("a duplicate emit still joins, and no key of an emit is a join's own", async () => {
  const { inbox, seen, send } = await start();
  await send({ key: 'k', value: 'first' });
  const [{ key }] = await inbox.sql(`select webhook_inbox.group_key('app', 'loan', 'L-1') as key`);
  for (const taken of [key, `#${key}`])
    await inbox.api('/emit', { type: 'app:loan.complete', key: taken, payload: {} });
  const jobs = await send({ key: 'k', value: 'first', group: { kind: 'loan', id: 'L-1', part: 0, of: 1 } });

  expect(seen).toMatchObject([{ type: 'app:loan.complete', values: ['first'] }]);
  const ofEmits = jobs.filter(({ state }) => state === 'dead');
  expect(ofEmits).toMatchObject(Array(2).fill({ message: expect.stringContaining('parts() works only for') }));
});

test('a part that does not fit fails its job at once, with the fix, and stores nothing', async () => {
  const { inbox, send } = await start();
  await send({ group: loan('fee') });
  const mistakes = [
    [loan('fees'), `the part "fees" is not in the group's "of". Use one of: returns`],
    [loan(3, { of: 3 }), 'use a number from 0 to 2'],
    [loan(0, { of: 0 }), 'A run with no rows makes no group'],
    [loan('fee', { id: undefined }), 'group.id must be'],
    [loan('fee', { timeout: 5 }), 'group takes only kind, id, part, of and timeoutMs'],
    [loan('fee', { of: OF.toReversed() }), 'Give every part the same list in the same order'],
    [loan(0, { of: 3 }), 'has of: 3, but the first part of that group had of: ["returns"'],
  ];
  for (const [group] of mistakes) await inbox.send({ group });
  expect((await inbox.settled()).slice(1)).toMatchObject(
    mistakes.map(([, text]) => ({ state: 'dead', attempts: 1, message: expect.stringContaining(text) })),
  );
  expect(await inbox.api.items('/events?type=app:part')).toHaveLength(1);
});

test('a chain that goes through a join ends', { tags: 'slow' }, async () => {
  const group = { kind: 'loop', id: 1, part: 0, of: 1 };
  const again = { on: 'app:loop.*', handle: (_event, { emit }) => emit('app:part', {}, { group }) };
  const { send } = await start({ again });
  const jobs = await send({ group });
  expect(jobs.at(-1)).toMatchObject({ state: 'dead', message: expect.stringContaining('End the loop') });
});

test('alerts end that go through a join whose handler dies', async () => {
  const group = { kind: 'alerts', id: 1, part: 0, of: 1 };
  const collect = { on: 'inbox:job.dead', handle: (_event, { emit }) => emit('app:alert', {}, { group }) };
  const dies = throwing(new Error('no'), { on: ['portal:*', 'app:alerts.*'], maxAttempts: 1 });
  const inbox = await startInbox({ handlers: { collect, dies } });
  await inbox.send();
  expect((await inbox.settled()).filter(({ state }) => state === 'dead')).toHaveLength(3);
});

test("releasing a part's conflict replaces the part, and keeps the refs of the conflict", async () => {
  const { inbox, seen } = await start();
  const part = { type: 'app:part', key: 'k', group: loan('fee', { of: ['fee'] }) };
  await inbox.api('/emit', { ...part, payload: { value: 1 } });
  await inbox.settled();
  const { heldId } = (await inbox.api('/emit', { ...part, payload: { value: 2 }, refs: ['Second.pdf'] })).body;
  const { eventId } = (await inbox.api(`/held/${heldId}/release`, {})).body;
  await inbox.settled();
  expect(seen).toMatchObject([{ values: [1] }, { type: 'app:loan.changed', values: [2] }]);
  expect((await inbox.api('/find?text=second.pdf')).body.items).toContainEqual(
    expect.objectContaining({
      event: expect.objectContaining({ id: eventId }),
      link: { by: 'match', text: 'Second.pdf' },
    }),
  );
});

test('an erased part still counts, and parts() skips it', async () => {
  const { inbox, seen, send } = await start({}, { groupTimeoutSeconds: 1 });
  await send({ group: loan('fee', { timeoutMs: 60_000 }), value: 'cust_42' });
  await inbox.api('/erase', { containing: 'cust_42' });
  await send({ group: loan('returns', { timeoutMs: 1 }), value: 'a' });
  await eventually(() => seen.length === 1);
  await send({ group: loan(OF[1]), value: 'cust_43' });
  await inbox.api('/erase', { containing: 'cust_43' });
  await inbox.api('/replay', { handler: 'joined', state: 'done', type: 'app:loan.complete' });
  await inbox.settled();

  expect(seen).toMatchObject([
    { type: 'app:loan.incomplete', missing: [OF[1]], values: ['a'] },
    { type: 'app:loan.complete', values: ['a', 'cust_43'] },
    { type: 'app:loan.complete', values: ['a'] },
  ]);
});

test.runIf(ON_POSTGRES)('the last two parts, committed at once, complete the join once', async () => {
  const { inbox, seen } = await start();
  const [one, other] = [await connect(inbox.storage.databaseUrl), await connect(inbox.storage.databaseUrl)];
  const emitPart = (sql, part) =>
    emitEvent(sql, { type: 'app:part', key: part, payload: { value: part }, group: loan(part) });
  await emitPart(one, 'fee');
  await one.query('begin');
  await emitPart(one, 'returns');
  const last = emitPart(other, OF[1]);
  await eventually(() => inbox.waitingFor('transactionid'));
  await one.query('commit');
  await last;
  await inbox.settled();
  expect(seen).toMatchObject([{ type: 'app:loan.complete', values: OF }]);
});

test('one job can emit more parts than one statement carries', { tags: 'slow' }, async () => {
  function handle(_event, { emit }) {
    for (let part = 2_999; part >= 0; part--)
      emit('app:row', { value: part }, { key: part, group: { kind: 'loan', id: 1, part, of: 3_000 } });
  }
  const { seen, send } = await start({ emitter: { on: 'portal:*', handle } });
  await send();
  expect(seen).toMatchObject([{ values: Array.from({ length: 3_000 }, (_, n) => n) }]);
});
