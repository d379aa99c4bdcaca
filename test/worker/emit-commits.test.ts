import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { emitEvent } from '../../src/store/events/emitted.js';
import { effectsOf, gate, recorder, sendBacklog, startInbox, withEffects } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const payloadsOf = ({ events }) => events.map(({ payload }) => payload).sort();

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

test('when one of them is cancelled, it emits nothing, and the rest lose no attempt', async () => {
  const { inbox, rows, running, open } = await startFive();
  await inbox.api('/cancel', { id: running.get(2) });
  open();

  expect((await stepsOf(inbox)).sort()).toEqual(['cancelled 0', ...Array(4).fill('done 1')]);
  expect(payloadsOf(rows)).toEqual([0, 1, 3, 4]);
  expect(await inbox.api.items('/events?source=app')).toHaveLength(4);
});

test.runIf(ON_POSTGRES)("one whose key is locked by the app's open transaction costs the rest no attempt", async () => {
  const { inbox, rows, open } = await startFive();
  const app = new pg.Client(inbox.storage.databaseUrl);
  await app.connect();
  onTestFinished(() => app.end());
  await app.query('begin');
  await emitEvent(app, { type: 'app:row', payload: 2, key: 2 });
  open();

  await eventually(() => rows.events.length === 4, 20_000);
  await app.query('rollback');
  expect((await stepsOf(inbox)).filter((step) => step === 'done 1').length).toBeGreaterThanOrEqual(4);
  expect(payloadsOf(rows)).toEqual([0, 1, 2, 3, 4]);
});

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
