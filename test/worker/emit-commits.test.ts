import { expect, test } from 'vitest';
import { emitEvent } from '../../src/store/events/emitted.js';
import { effectsOf, gate, recorder, sendBacklog, startInbox, withEffects } from '../support/inbox.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

const payloadsOf = ({ events }) => events.map(({ payload }) => payload).sort();

/** A connection of the user's app, in an open transaction. */
async function begin({ storage }) {
  const app = await connect(storage.databaseUrl);
  await app.query('begin');
  return app;
}

/** Five jobs that each emit their number, and all return together at `open()`. */
async function startFive(emitOf = (emit, n) => emit('app:row', n, { key: n })) {
  const { open, opened } = gate();
  const running = new Map();
  const handle = async ({ id, payload }, { emit }) => {
    running.set(payload.n, id);
    await opened;
    emitOf(emit, payload.n);
  };
  const rows = recorder('app:row');
  const inbox = await startInbox({ handlers: { step: { on: '*', retryDelayMs: () => 0, handle }, rows } });
  await sendBacklog(inbox, 'step', 5);
  await eventually(() => running.size === 5);
  return { inbox, rows, running, open };
}

const stepsOf = async (inbox) =>
  (await inbox.settled(30_000))
    .filter(({ handler }) => handler === 'step')
    .map(({ state, attempts }) => `${state} ${attempts}`);

test('jobs that only emit share a commit, and a key that they all emit makes one event', async () => {
  const { inbox, rows, running, open } = await startFive((emit, n) => {
    emit('app:row', n, { key: n });
    emit('app:row', 'all', { key: 'all' });
  });
  open();

  expect(await stepsOf(inbox)).toEqual(Array(5).fill('done 1'));
  expect(payloadsOf(rows)).toEqual([0, 1, 2, 3, 4, 'all']);
  for (const [n, id] of running) expect(rows.events.find(({ payload }) => payload === n).parentId).toBe(id);
  const commits = await inbox.sql(`select distinct xmin::text from webhook_inbox.done_jobs where handler = 'step'`);
  expect(commits.length).toBeLessThan(5);
});

test('when one job of a shared commit is cancelled, it emits nothing, and the rest lose no attempt', async () => {
  const { inbox, rows, running, open } = await startFive();
  await inbox.api('/cancel', { id: running.get(2) });
  open();

  expect((await stepsOf(inbox)).sort()).toEqual(['cancelled 1', ...Array(4).fill('done 1')]);
  expect(payloadsOf(rows)).toEqual([0, 1, 3, 4]);
  expect(await inbox.api.items('/events?source=app')).toHaveLength(4);
});

test.runIf(ON_POSTGRES)(
  "a job whose emitted key is locked by the app's open transaction delays no other job",
  async () => {
    const { inbox, rows, open } = await startFive();
    const app = await begin(inbox);
    await emitEvent(app, { type: 'app:row', payload: 2, key: 2 });
    open();

    // Sooner than the five seconds for which a statement may wait for a lock.
    await eventually(() => rows.events.length === 4, 4_000);
    await app.query('rollback');
    expect(await stepsOf(inbox)).toEqual(Array(5).fill('done 1'));
    expect(payloadsOf(rows)).toEqual([0, 1, 2, 3, 4]);
  },
);

test('emitted jobs are claimed at insert, wherever they stand, but jump no pause, delay or failed commit', async () => {
  const save = withEffects({
    retryDelayMs: () => 0,
    async handle(_event, { db, emit }) {
      await db.query(`insert into effects values ('saved')`);
      for (let n = 0; n < 30; n++) emit('app:other', n, { key: n });
      emit('app:row', 'later', { key: 'later', delayMs: 100 });
      emit('app:row', 'now', { key: 'now' });
    },
  });
  const [rows, paused] = [recorder('app:row', { concurrency: 1 }), recorder('app:row')];
  const inbox = await startInbox({ handlers: { save, rows, paused } });
  await inbox.sql(`create table made (handler text, state text);
    create function note() returns trigger language plpgsql as 'begin insert into made values (new.handler, new.state); return null; end';
    create trigger note after insert on webhook_inbox.jobs for each row when (new.type = 'app:row') execute function note();
    create sequence tries;
    create function fail_once() returns trigger language plpgsql as 'begin perform 1 / (nextval(''tries'') - 1); return null; end';
    create trigger fail_once after insert on webhook_inbox.done_jobs execute function fail_once()`);
  await inbox.api('/handlers/paused/pause', {});
  await inbox.send();

  await eventually(() => rows.events.length === 2);
  expect(paused.events).toEqual([]);
  await inbox.api('/handlers/paused/resume', {});
  expect(await inbox.settled()).toContainEqual(expect.objectContaining({ handler: 'save', attempts: 2 }));
  expect([payloadsOf(rows), await effectsOf(inbox)]).toEqual([['later', 'now'], ['saved']]);
  expect(await inbox.sql(`select handler from made where state = 'running'`)).toEqual([{ handler: 'rows' }]);
});

test.runIf(!ON_POSTGRES)('waiting for the shared commit is no timeout of the handler', async () => {
  const [started, connected] = [gate(), gate()];
  const errors = [];
  const greedy = async (_event, { db }) => {
    await started.opened;
    await db.query('select 1').then(connected.open);
    await sleep(1_500);
  };
  const handle = async (_event, { emit }) => {
    started.open();
    await connected.opened;
    emit('app:row', 1);
  };
  const step = { on: '*', timeoutMs: 700, onError: (error) => errors.push(error), handle };
  const inbox = await startInbox({ handlers: { greedy: { on: '*', handle: greedy }, step } });
  await inbox.send();

  expect([await stepsOf(inbox), errors]).toEqual([['done 1'], []]);
});

test.runIf(ON_POSTGRES)('a job that waits for a connection to emit does not stop the next handler', async () => {
  const [emitted, done] = [gate(), gate()];
  let connected = 0;
  const greedy = () => ({
    on: '*',
    handle: (_event, { db }) => db.query('select 1').then(() => ++connected && done.opened),
  });
  const handle = async (_event, { emit }) => {
    await eventually(() => connected === 2);
    emit('app:row', 'x'.repeat(1_100_000));
    emitted.open();
  };
  const rows = recorder('app:row', { concurrency: 1 });
  const handlers = { one: greedy(), two: greedy(), step: { on: '*', handle }, rows };
  const inbox = await startInbox({ databasePoolSize: 4, handlers });
  await inbox.send();
  await emitted.opened;
  await inbox.api('/emit', { type: 'app:row', payload: 'first', key: 1 });

  await eventually(() => rows.events.length === 1);
  done.open();
  await inbox.settled();
  expect(rows.events.map(({ payload }) => payload.length)).toEqual([5, 1_100_000]);
});

test.runIf(ON_POSTGRES)(
  'a pause that comes during a slow commit also stops the jobs that the commit claimed',
  async () => {
    const { inbox, rows, open } = await startFive();
    const app = await begin(inbox);
    await app.query('lock webhook_inbox.done_jobs in share mode');
    open();
    await eventually(
      async () =>
        (await app.query(`select from pg_locks where not granted and relation = 'webhook_inbox.done_jobs'::regclass`))
          .rowCount,
    );
    await inbox.sql(`update webhook_inbox.handlers set paused_until = 'infinity' where name = 'rows'`);
    // The commit has to be slow in real time: a worker requeues a job that was leased over 500 ms ago.
    await sleep(700);
    await app.query('rollback');

    await eventually(async () => (await inbox.api.items('/jobs?handler=rows&state=pending')).length === 5);
    expect(rows.events).toEqual([]);
  },
);

test('serial keys keep their order through shared and own commits, retries and replicas', async () => {
  const numbers = Array.from({ length: 200 }, (_, n) => n);
  const serial = { concurrency: 20, serialKey: ({ payload }) => payload % 17, retryDelayMs: () => 0 };
  const rows = recorder('app:row', serial);
  const handlers = {
    fan: { on: '*', handle: (_event, { emit }) => numbers.map((n) => emit('app:step', n, { key: n })) },
    step: {
      on: 'app:step',
      ...serial,
      async handle({ payload: n }, { emit, db, attempt }) {
        if (n % 7 === 0) await db.query('select 1');
        emit('app:row', n);
        if (n % 11 === 0 && attempt === 1) throw new Error('again');
      },
    },
    rows,
  };
  const inbox = await startInbox({ handlers });
  if (ON_POSTGRES) await startInbox({ storage: inbox.storage, handlers });
  await inbox.send();

  await inbox.settled(60_000);
  const byKey = (list) => list.toSorted((a, b) => (a % 17) - (b % 17));
  expect(byKey(rows.events.map(({ payload }) => payload))).toEqual(byKey(numbers));
});
