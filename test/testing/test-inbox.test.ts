import { expect, onTestFinished, test, vi } from 'vitest';
import { github, sendgrid, stripe, twilio } from 'webhook-inbox';
import { createTestInbox } from 'webhook-inbox/testing';
import { recorder, startInbox, withEffects } from '../support/inbox.js';
import { query } from '../support/postgres.js';
import { ON_POSTGRES } from '../support/storage.js';

async function start(options) {
  const inbox = await createTestInbox({ databaseUrl: process.env.TEST_DATABASE_URL, ...options });
  onTestFinished(inbox.stop);
  return inbox;
}

const statesOf = async (inbox) => (await inbox.drain()).map(({ handler, state }) => `${handler} ${state}`);

test('a user delivers changed samples, drains, skips the waits, and looks at outcomes and tables', async () => {
  const flaky = withEffects({
    on: 'talonic:extraction.complete',
    async handle({ payload: { data } }, { db, attempt }) {
      await db.query('insert into effects values ($1)', [`${data.filename} ${data.field_count}`]);
      if (attempt === 1) throw new Error('not yet');
    },
  });
  const stalled = recorder('inbox:group.incomplete');
  const inbox = await start({ handlers: { flaky, stalled } });

  expect(await inbox.deliver('talonic:extraction.complete', { data: { filename: 'mine.pdf' } })).toEqual({
    status: 'accepted',
  });
  expect(await inbox.deliver('talonic:run.completed', { data: { records: undefined } })).toMatchObject({
    status: 'held',
  });
  await inbox.deliver('portal:classification');
  expect(await inbox.drain()).toMatchObject([{ handler: 'flaky', state: 'pending', attempts: 1, message: 'not yet' }]);

  await inbox.skipWaits();
  expect(await inbox.drain()).toMatchObject([
    { handler: 'flaky', state: 'done' },
    { handler: 'stalled', state: 'done' },
  ]);
  expect((await inbox.db.query('select note from effects')).rows).toEqual([{ note: 'mine.pdf 4' }]);
});

test("it delivers the inbox's own events, the app's, and those of presets, however they sign", async () => {
  const all = recorder(['*', 'inbox:*', 'app:*'], { concurrency: 1 });
  const sources = { github: github(), sendgrid: sendgrid(), stripe: stripe(), twilio: twilio() };
  const inbox = await start({ handlers: { all }, sources });

  await inbox.deliver('inbox:job.dead', { handler: 'pay' });
  await inbox.deliver('app:invoice.saved', { total: 5 });
  await inbox.emit('app:invoice.paid', 'text', { key: 1 });
  expect(await inbox.emit('app:invoice.paid', 'text', { key: 1 })).toEqual({ status: 'duplicate' });
  await inbox.deliver('github:push', {}, { 'X-GitHub-Delivery': 'mine' });
  for (const type of ['sendgrid:batch', 'stripe:invoice.paid', 'twilio:callback'])
    expect(await inbox.deliver(type)).toEqual({ status: 'accepted' });
  await expect(inbox.deliver('inbox:job.died')).rejects.toThrow('Did you mean "inbox:job.dead"?');
  await expect(inbox.emit('invoice.paid', {})).rejects.toThrow('A type is "app:"');

  await inbox.drain();
  expect(all.events.sort((a, b) => a.id.localeCompare(b.id))).toMatchObject([
    { type: 'inbox:job.dead', payload: { handler: 'pay', errorName: 'Error' } },
    { type: 'app:invoice.saved', payload: { total: 5 } },
    { type: 'app:invoice.paid', payload: 'text' },
    { type: 'github:push', headers: { 'x-github-delivery': 'mine' } },
    ...['sendgrid', 'stripe', 'twilio'].map((source) => ({ source })),
  ]);
});

test('it replays and erases as an operator would', async () => {
  let broken = true;
  const save = {
    on: 'portal:*',
    maxAttempts: 1,
    handle: ({ payload }, { db }) => db.query(broken ? 'nonsense' : 'insert into mine values ($1)', [payload._id]),
  };
  const inbox = await start({ handlers: { save }, prepare: (db) => db.query('create table mine (id text)') });
  await inbox.deliver('portal:extraction', { _id: 'cust_1' });
  await inbox.deliver('portal:extraction', { _id: 'cust_2' });
  expect(await statesOf(inbox)).toEqual(['save dead', 'save dead']);
  await expect(inbox.erase({ containing: 'cust_1' })).rejects.toThrow('unfinished or dead job');

  broken = false;
  expect(await inbox.replay()).toBe(2);
  await inbox.drain();
  expect(await inbox.erase({ containing: 'cust_1' })).toBe(1);
  expect(await inbox.replay({ state: 'done', handler: 'save' })).toBe(1);
  await inbox.drain();
  expect((await inbox.db.query(`select string_agg(id, ' ' order by id) as ids from mine`)).rows).toEqual([
    { ids: 'cust_1 cust_2 cust_2' },
  ]);
  await expect(inbox.replay({ state: 'done', handler: 'sav' })).rejects.toThrow('Did you mean "save"?');
});

test('skipWaits ends timers and lifts rate limits, which otherwise hold', async () => {
  const split = {
    on: 'portal:*',
    handle(_event, { emit }) {
      for (const key of [1, 2, 3, 4, 5]) emit('app:row', {}, { key });
      emit('app:remind', {}, { delayMs: 3 * 86_400_000 });
    },
  };
  const post = recorder('app:row', { rateLimit: { max: 2, perMs: 3_600_000 } });
  const remind = recorder('app:remind', { serialKey: () => 'one' });
  const inbox = await start({ handlers: { split, post, remind } });
  const counts = async () => (await inbox.drain()) && { posts: post.events.length, reminders: remind.events.length };

  await inbox.deliver('portal:extraction');
  expect(await counts()).toEqual({ posts: 2, reminders: 0 });
  expect(await statesOf(inbox)).toEqual(expect.arrayContaining(['post pending', 'remind scheduled']));
  await inbox.skipWaits();
  expect(await counts()).toEqual({ posts: 5, reminders: 1 });
  await inbox.replay({ state: 'done', handler: 'remind' });
  expect(await counts()).toEqual({ posts: 5, reminders: 2 });
});

test.each(['before', 'after'])(
  'it works under fake timers that are installed %s it starts, and set to any time',
  async (when) => {
    const fake = () => vi.useFakeTimers({ now: new Date('2020-03-04') });
    onTestFinished(() => void vi.useRealTimers());
    const stamp = withEffects({
      on: 'portal:*',
      serialKey: () => 'one',
      async handle(_event, { db, attempt }) {
        if (attempt === 1) throw new Error('not yet');
        await db.query('insert into effects values ($1)', [new Date().getUTCFullYear()]);
      },
    });
    if (when === 'before') fake();
    const inbox = await start({ handlers: { stamp } });
    await inbox.deliver('talonic:run.completed');
    if (when === 'after') fake();

    await inbox.deliver('portal:extraction');
    expect(await statesOf(inbox)).toEqual(['stamp pending']);
    await inbox.skipWaits();
    expect(await statesOf(inbox)).toEqual(['stamp done']);
    vi.advanceTimersByTime(400 * 86_400_000);
    expect(await inbox.replay({ state: 'done', handler: 'stamp' })).toBe(1);
    await inbox.drain();
    await inbox.skipWaits();
    expect(await statesOf(inbox)).toEqual(['stamp done']);
    expect((await inbox.db.query('select note from effects order by 1')).rows).toEqual([
      { note: '2020' },
      { note: '2021' },
    ]);
    await inbox.stop();
  },
);

test.runIf(ON_POSTGRES)(
  "on a live database's URL it sees and changes nothing of that inbox, and leaves nothing behind",
  async () => {
    const save = withEffects({ handle: (_event, { db }) => db.query(`insert into effects values ('row')`) });
    const live = await startInbox({ handlers: { save } });
    await live.send();
    await live.settled();
    await live.api('/handlers/save/pause', {});
    const { databaseUrl } = live.storage;

    const [working, failing] = await Promise.all([
      start({ databaseUrl, handlers: { save } }),
      start({
        databaseUrl,
        handlers: { save: { on: '*', maxAttempts: 1, handle: () => Promise.reject(new Error()) } },
      }),
    ]);
    for (const inbox of [working, failing]) {
      await inbox.deliver('portal:extraction', { eventId: 'same' });
      await inbox.skipWaits();
    }
    expect([await statesOf(working), await statesOf(failing)]).toEqual([['save done'], ['save dead']]);
    expect(await live.sql('select note from effects')).toHaveLength(1);
    expect((await live.api('/status')).body.handlers).toMatchObject([{ paused: true }]);

    const [{ name }] = (await working.db.query('select current_database() as name')).rows;
    await working.stop();
    expect(await query(databaseUrl, 'select from pg_database where datname = $1', [name])).toEqual([]);
  },
);

test('it signs a query, and the handler gets it', async () => {
  const calls = recorder('twilio:*');
  const inbox = await start({ handlers: { calls }, sources: { twilio: twilio() } });
  await inbox.deliver('twilio:callback', {}, {}, { order: '1 & 2' });

  await inbox.drain();
  expect(calls.events.map((event) => event.query)).toEqual([{ order: '1 & 2' }]);
});
