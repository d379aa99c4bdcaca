import { expect, test } from 'vitest';
import { gate, recorder, startInbox } from '../support/inbox.js';
import { runCli } from '../support/project.js';
import { SECRETS, talonicBody } from '../support/sender.js';
import { connect, ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { tablesHolding } from './seed.js';

const HOUR = 3_600_000;
const CUSTOMERS = ['cust_8', 'cust_8', 'cust_7', 'cust_8', 'cust_8'];
const containing = '"cust_7"';
const countOf = async (inbox, query) => (await inbox.api.items(`/jobs?${query}`)).length;
const erase = async (inbox, request) => (await inbox.api('/erase', request)).body;

/** A run whose rows were each emitted. Each row has a timer without the customer's id, and a job that waits. */
async function startWithRun(rowOf = (customer) => ({ customer })) {
  const split = {
    on: 'talonic:run.completed',
    handle({ payload }, { emit }) {
      for (const [n, { data }] of payload.data.records.entries()) emit('app:row', rowOf(data.customer), { key: n });
    },
  };
  const plan = { on: 'app:row', handle: (_event, { emit }) => emit('app:remind', {}, { delayMs: HOUR }) };
  const post = recorder('app:row');
  const inbox = await startInbox({ handlers: { split, plan, post, remind: recorder('app:remind') } });
  await inbox.api('/handlers/post/pause', {});
  const records = CUSTOMERS.map((customer, n) => ({ document_id: `doc_${n}`, data: { customer } }));
  await inbox.post('talonic', talonicBody('run.completed', { run_id: 'run_1', records }));
  await eventually(async () => (await countOf(inbox, 'state=scheduled')) === 5);
  return { inbox, post };
}

test.each([{}, { source: 'talonic' }])(
  "erasing one customer from a run spares the other customer's rows, jobs and timers (%j)",
  async (filter) => {
    const { inbox, post } = await startWithRun();
    const handlers = [
      { name: 'post', count: 1, timers: 0 },
      { name: 'remind', count: 1, timers: 1 },
    ];
    const counts = filter.source ? { count: 1, emitted: 2 } : { count: 2, emitted: 1 };

    expect(await erase(inbox, { ...filter, containing, dryRun: true })).toMatchObject({ count: 0, handlers });
    for (const dryRun of [true, false]) {
      const outcome = await erase(inbox, { ...filter, containing, force: true, dryRun });
      expect(outcome).toMatchObject({ ...counts, spared: 4, shared: 0, handlers });
    }
    expect(await tablesHolding(inbox, 'cust_7')).toEqual([]);
    expect(await countOf(inbox, 'state=cancelled')).toBe(2);
    expect(await countOf(inbox, 'state=scheduled')).toBe(4);
    await inbox.api('/handlers/post/resume', {});
    await eventually(async () => (await countOf(inbox, 'handler=post&state=done')) === 4);
    expect(post.events.map(({ payload }) => payload.customer)).toEqual(Array(4).fill('cust_8'));
  },
);

test('the command counts what it spares, and --with-emitted erases that too', async () => {
  const { inbox } = await startWithRun();
  const cli = (...args) =>
    runCli(['erase', '--containing', containing, '--force', ...args], {
      cwd: tempFolder(),
      env: { ...SECRETS, ADMIN_URL: inbox.adminUrl },
    });

  expect((await cli('--dry-run')).stderr).toMatch(/remind: 1 job \(1 timer\).*4 emitted events.*--with-emitted/s);
  expect(JSON.parse((await cli('--with-emitted', '--yes', '--json')).stdout)).toEqual({
    count: 2,
    emitted: 9,
    shared: 1,
  });
  expect(await tablesHolding(inbox, 'cust_8')).toEqual([]);
});

test('where no row holds the text, all rows go, and the preview warns of the other documents', async () => {
  const { inbox } = await startWithRun(() => ({ total: 1 }));

  for (const dryRun of [true, false])
    expect(await erase(inbox, { containing, force: true, dryRun })).toMatchObject({
      count: 1,
      emitted: 10,
      spared: 0,
      shared: 1,
    });
  expect(await countOf(inbox, 'state=cancelled')).toBe(10);
});

test('the other rows are still spared when the matching row was erased first, and their jobs need no force', async () => {
  const { inbox } = await startWithRun();
  await erase(inbox, { containing, type: 'app:row', force: true });

  expect(await erase(inbox, { containing })).toMatchObject({ count: 1, emitted: 0, spared: 4, leftCount: 0 });
  expect(await countOf(inbox, 'handler=post&state=pending')).toBe(4);
});

test("another customer's held emit is spared like that customer's other rows", async () => {
  const handle = ({ payload }, { emit }) => {
    for (const [key, customer] of Object.entries(payload.rows))
      emit('app:row', { customer, run: payload.run }, { key });
  };
  const inbox = await startInbox({ handlers: { split: { on: 'portal:*', handle } } });
  await inbox.send({ run: 1, rows: { a: 'cust_8', b: 'cust_9' } });
  await inbox.settled();
  await inbox.send({ run: 2, rows: { a: 'cust_8', b: 'cust_7', c: 'cust_7', d: 'cust_8' } });
  await inbox.settled();

  await erase(inbox, { containing, source: 'portal' });
  expect(await tablesHolding(inbox, 'cust_7')).toEqual([]);
  expect(await inbox.api.items('/held?containing=cust_8')).toHaveLength(1);
});

test.each(['emits', 'throws'])("a group's running job that %s the text cannot bring it back", async (ending) => {
  const [started, finish] = [gate(), gate()];
  async function handle(_event, { parts, emit }) {
    for await (const { payload } of parts()) {
      started.open();
      await finish.opened;
      if (ending === 'throws') throw new Error(`cannot file ${payload.customer}`);
      emit('app:form', payload.customer);
    }
  }
  const inbox = await startInbox({ handlers: { file: { on: 'inbox:group.complete', handle } } });
  await inbox.send({ customer: 'cust_7', extractionGroupId: 'zip', extractionGroupIndex: 0, extractionGroupTotal: 1 });
  await started.opened;

  expect(await erase(inbox, { containing, force: true })).toMatchObject({
    count: 1,
    handlers: [{ name: 'file', count: 1 }],
  });
  finish.open();
  await eventually(
    async () => (await inbox.sql('select from webhook_inbox.attempts where leased_until is not null')).length === 0,
  );
  expect(await inbox.settled()).toMatchObject([{ state: 'cancelled' }]);
  expect(await tablesHolding(inbox, 'cust_7')).toEqual([]);
});

test('an event that the preview left is not erased when its job ends before the confirmation', async () => {
  const inbox = await startInbox({ handlers: { save: recorder() } });
  await inbox.api('/handlers/save/pause', {});
  await inbox.send({ customer: 'cust_7' });
  const { count, seenAt } = await erase(inbox, { containing, dryRun: true });
  await inbox.api('/handlers/save/resume', {});
  await inbox.settled();

  expect({ counted: count, erased: (await erase(inbox, { containing, seenAt })).count }).toEqual({
    counted: 0,
    erased: 0,
  });
  expect((await erase(inbox, { containing })).count).toBe(1);
});

test("the result counts the timers whose parent's body retention has removed", async () => {
  const plan = { on: 'portal:*', handle: (_event, { emit }) => emit('app:remind', {}, { delayMs: HOUR }) };
  const inbox = await startInbox({ handlers: { plan, remind: recorder('app:remind') }, retentionDays: 0.000001 });
  await inbox.send({ customer: 'cust_7' });
  await eventually(async () => (await inbox.api.items('/events?source=portal'))[0].erasedBy);

  expect(await erase(inbox, { containing, force: true })).toMatchObject({ count: 0, orphaned: 1 });
});

test("other customers are spared when the customer's own row was held as a conflict", async () => {
  function handle({ payload }, { emit }) {
    for (const [key, customer] of Object.entries(payload.rows))
      emit('app:row', { customer, run: payload.run }, { key });
  }
  const inbox = await startInbox({ handlers: { split: { on: 'portal:*', handle }, post: recorder('app:row') } });
  await inbox.send({ run: 1, rows: { a: 'cust_7' } });
  await inbox.settled();
  await inbox.api('/handlers/post/pause', {});
  await inbox.send({ run: 2, rows: { a: 'cust_7', b: 'cust_8', c: 'cust_8' } });
  await eventually(async () => (await countOf(inbox, 'handler=post&state=pending')) === 2);

  expect(await erase(inbox, { containing, force: true })).toMatchObject({ spared: 2 });
  expect(await countOf(inbox, 'handler=post&state=pending')).toBe(2);
  expect(await tablesHolding(inbox, 'cust_7')).toEqual([]);
});

test('an earlier erasure of another text spares no rows', async () => {
  async function handle(_event, { parts, emit }) {
    for await (const { payload } of parts())
      emit('app:row', { customer: payload.customer, ssn: payload.ssn }, { key: payload.ssn });
  }
  const inbox = await startInbox({ handlers: { file: { on: 'inbox:group.complete', handle } } });
  const group = { extractionGroupId: 'zip', extractionGroupTotal: 2 };
  for (const n of [0, 1])
    await inbox.send({
      customer: `cust_${n}`,
      mail: `p${n}@example.com`,
      ssn: `ssn_${n}`,
      ...group,
      extractionGroupIndex: n,
    });
  await inbox.settled();

  await erase(inbox, { containing: '"cust_0"' });
  await erase(inbox, { containing: 'p1@example.com' });
  expect(await tablesHolding(inbox, 'ssn_1')).toEqual([]);
});

test.runIf(ON_POSTGRES)('an emit that commits while a forced erasure waits for its job is erased too', async () => {
  const split = { on: 'portal:*', handle: ({ payload }, { emit }) => emit('app:row', { customer: payload.customer }) };
  const inbox = await startInbox({ handlers: { split } });
  await inbox.send({ customer: 'cust_1' });
  await inbox.settled();
  const blocker = await connect(inbox.storage.databaseUrl);
  await blocker.query(`select pg_advisory_lock(1);
    create function stall() returns trigger language plpgsql as 'begin perform pg_advisory_xact_lock_shared(1); return null; end';
    create trigger stall after insert on webhook_inbox.done_jobs for each row execute function stall()`);
  const waitsFor = async (event) =>
    (
      await blocker.query('select from pg_stat_activity where datname = current_database() and wait_event = $1', [
        event,
      ])
    ).rowCount;

  await inbox.send({ customer: 'cust_7' });
  await eventually(() => waitsFor('advisory'));
  const erasing = erase(inbox, { containing, force: true });
  await eventually(() => waitsFor('transactionid'));
  await blocker.query('select pg_advisory_unlock(1)');

  expect(await erasing).toMatchObject({ count: 1, nextCursor: null });
  expect(await tablesHolding(inbox, 'cust_7')).toEqual([]);
});
