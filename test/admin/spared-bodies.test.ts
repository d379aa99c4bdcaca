import { expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { readStatusFrom } from '../../src/admin/operations/status.ts';
import { startInbox, throwing } from '../support/inbox.js';
import { runCli } from '../support/project.js';
import { TOKEN } from '../support/sender.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { overviewOf, statusOf } from './status.js';

const dying = (on) => throwing(new PermanentError('It cannot be read.'), { on });
const metricsOf = async ({ adminUrl }) => (await fetch(`${adminUrl}/metrics`)).text();
const sparedBy = async (inbox) => (await statusOf(inbox)).retention.sparedBodies;
// Less than a millisecond, so that every event is past it.
const AT_ONCE = 1e-9;

test('status, the Overview and the metrics count each old body that dead jobs keep, once', {
  tags: 'slow',
}, async () => {
  const handlers = { first: dying('portal:*'), second: dying('portal:*') };
  const inbox = await startInbox({ handlers, retentionDays: 7 });
  await inbox.send({ eventId: 'new' });
  await inbox.sql(
    `with old as (
       insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, indexed)
       select webhook_inbox.id_at(now() - days * interval '24 hours'), gen_random_uuid(), 2, 'portal', 'portal:extraction', days, '', '{}', true
       from unnest('{6,8,10}'::int[]) days returning id, type)
     insert into webhook_inbox.jobs (event_id, handler, type) select id, name, type from old, webhook_inbox.handlers`,
  );
  await inbox.settled();

  const { retention, attention } = await statusOf(inbox);
  const daysAgo = (time) => Math.round((Date.now() - Date.parse(time)) / 86_400_000);
  expect({ ...retention, oldestSparedAt: daysAgo(retention.oldestSparedAt) }).toEqual({
    days: 7,
    sparedBodies: 2,
    truncated: false,
    oldestSparedAt: 10,
  });
  expect(daysAgo(attention.find(({ kind }) => kind === 'spared').since)).toBe(3);
  const warning = 'Dead jobs keep 2 bodies past the retention of 7 days. The oldest body arrived 10 days ago.';
  expect(await overviewOf(inbox)).toContain(warning);
  const { stdout } = await runCli(['status'], { env: { ADMIN_URL: inbox.adminUrl, ADMIN_TOKEN: TOKEN } });
  expect(stdout.replace(/\s+/g, ' ')).toContain(warning);
  expect(await metricsOf(inbox)).toContain('\nwebhook_inbox_retention_spared_bodies 2\n');

  await inbox.api('/dismiss', { handler: 'first' });
  expect(await sparedBy(inbox)).toBe(2);
  await inbox.api('/dismiss', { handler: 'second' });
  const after = await statusOf(inbox);
  expect(after.retention).toMatchObject({ sparedBodies: 0, oldestSparedAt: null });
  expect(after.attention.filter(({ kind }) => kind === 'spared')).toEqual([]);
});

test("the count is what retention leaves, with the parts of groups and joins whose event's job is dead", {
  tags: 'slow',
}, async () => {
  const split = {
    on: 'app:split',
    handle(_event, { emit }) {
      for (const part of [0, 1])
        emit('app:part', { part }, { key: `${part}`, group: { kind: 'loan', id: 'l1', part, of: 2 } });
      // It looks like the event of a join, and is not one.
      emit('app:other.complete', {}, { key: crypto.randomUUID() });
    },
  };
  const dead = dying(['inbox:group.complete', 'inbox:group.changed', 'app:loan.complete', 'app:other.complete']);
  const before = await startInbox({ handlers: { split, dead } });
  const part = (eventId, extractionGroupIndex) =>
    before.send({ eventId, extractionGroupId: 'g1', extractionGroupIndex, extractionGroupTotal: 2 });
  await part('first', 0);
  await part('second', 1);
  await part('second again', 1);
  await before.send({ eventId: 'not needed' });
  await before.api('/emit', { type: 'app:split', payload: {}, key: 'k' });
  const deadTypes = (await before.settled()).filter(({ state }) => state === 'dead').map(({ type }) => type);
  expect(deadTypes.sort()).toEqual([
    'app:loan.complete',
    'app:other.complete',
    'inbox:group.changed',
    'inbox:group.complete',
  ]);
  await before.stop();

  const inbox = await startInbox({ storage: before.storage, handlers: { split, dead }, retentionDays: AT_ONCE });
  const left = async () => (await inbox.api.items('/events')).filter(({ erasedBy }) => !erasedBy).length;
  // Four events with a dead job, three members of the group, and two parts of the join.
  await eventually(async () => (await left()) === 9);
  expect(await sparedBy(inbox)).toBe(9);

  // The dedupe key of a group's later event has another form.
  await inbox.api('/dismiss', { type: 'inbox:group.complete' });
  await eventually(async () => (await left()) === 8);
  expect(await sparedBy(inbox)).toBe(8);

  await inbox.sql(`update webhook_inbox.events set body = null, erased_by = 'retention' where dedupe_key = 'first'`);
  expect(await sparedBy(inbox)).toBe(7);
});

test.runIf(ON_POSTGRES)(
  'status stays quick with 100,000 dead jobs, even if each has a group',
  { tags: 'slow' },
  async () => {
    const handlers = { dead: dying('inbox:group.complete') };
    const before = await startInbox({ handlers });
    await before.stop();
    const client = await connect(before.storage.databaseUrl);
    await client.query(
      `create temporary table made as select webhook_inbox.id_at(now() - interval '30 days') + n * 2 as id, gen_random_uuid() as key
       from generate_series(1, 100000) n;
     insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body, indexed)
       select id + part, gen_random_uuid(), 2, 'inbox', 'inbox:group.complete', 'group.complete:' || key, '', '{}', true
       from made, generate_series(0, 1) part;
     insert into webhook_inbox.groups (key, source, kind, group_id, total, received, complete_event_id)
       select key, 'portal', 'extraction', id, 1, 1, id from made;
     insert into webhook_inbox.group_parts (group_key, index, event_id) select key, 0, id + 1 from made;
     insert into webhook_inbox.jobs (event_id, handler, type, state) select id, 'dead', 'inbox:group.complete', 'dead' from made`,
    );

    // Rows that are read, unlike seconds, do not depend on the machine's load.
    const rowsRead = async () =>
      (
        await client.query(`select sum(pg_stat_get_xact_tuples_returned(oid))::int as rows
      from pg_class where relnamespace = 'webhook_inbox'::regnamespace`)
      ).rows[0].rows;
    for (const statistics of ['stale', 'fresh']) {
      await client.query('begin');
      const readBefore = await rowsRead();
      const { attention } = await readStatusFrom(client, {
        settings: { retentionDays: 7, groupTimeoutSeconds: 60 },
        registry: new Map(),
      });
      // The dead jobs are read twice, and 10,001 parts take four lookups each.
      expect((await rowsRead()) - readBefore, statistics).toBeLessThan(300_000);
      expect(attention.at(-1).text).toContain('Dead jobs keep at least 110,001 bodies');
      await client.query('commit; analyze');
    }
  },
);

test('without retention, no body counts as spared', async () => {
  const inbox = await startInbox({ handlers: { dead: dying('portal:*') } });
  await inbox.send();
  await inbox.settled();

  expect(await statusOf(inbox)).toMatchObject({ retention: null, attention: [{ kind: 'dead' }] });
  expect(await metricsOf(inbox)).not.toContain('retention_spared_bodies');
});
