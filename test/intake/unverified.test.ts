import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { defineSource, hexSignature } from 'webhook-inbox';
import * as z from 'zod';
import { recorder, startInbox } from '../support/inbox.js';
import { keysWritten, makeProject, writingHandler } from '../support/project.js';
import { KEYS, portalBody, sign } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

const WRONG = { portal: 'whk_wrong' };
const forge = (inbox, body = portalBody({ note: 'forged' })) =>
  inbox.post('portal', body, { 'x-signature': randomBytes(32).toString('hex') });
const sealed = (inbox) => inbox.sql('select * from webhook_inbox.unverified order by position');
const sealedCount = async (inbox) => (await inbox.sql('select count(*)::int from webhook_inbox.unverified'))[0].count;
const untilSealed = (inbox, count) => eventually(async () => (await sealedCount(inbox)) === count, 50_000);
const dropped = async (inbox) =>
  (await inbox.sql(`select unverified_dropped::int as n from webhook_inbox.sources where name = 'portal'`))[0]?.n;

test('documents sent under a wrong key, among forgeries, are each handled once and in order when the key is mended', async () => {
  const alerts = recorder('inbox:source.rejecting');
  const wrong = await startInbox({ keys: WRONG, handlers: { alerts } });
  const documents = Array.from({ length: 202 }, (_, n) => portalBody({ eventId: `document-${n}` }));
  for (const body of [...documents, ...documents.slice(0, 20), 'signed, but not JSON']) {
    const answers = await Promise.all([wrong.post('portal', body), forge(wrong)]);
    expect(answers.map(({ status }) => status)).toEqual([401, 401]);
  }
  await forge(wrong, documents[7]);
  await wrong.post('portal', portalBody(), {});
  await untilSealed(wrong, 203 + 224);

  await eventually(() => alerts.events.length === 1);
  const { unverified, firstExpiresAt } = alerts.events[0].payload;
  expect(unverified).toBeGreaterThanOrEqual(3);
  expect(Math.round((Date.parse(firstExpiresAt) - Date.now()) / 86_400_000)).toBe(7);
  expect([await wrong.api.items('/events?source=portal'), await wrong.api.items('/held')]).toEqual([[], []]);
  expect(JSON.stringify([wrong.logs, await wrong.api('/status')])).not.toMatch(/forged|document-/);
  await wrong.stop();

  const handler = recorder('portal:*');
  const mended = await startInbox({ storage: wrong.storage, handlers: { handler } });
  await untilSealed(mended, 224);
  expect((await mended.post('portal', documents[0])).body.status).toBe('duplicate');
  await mended.settled();
  const inOrder = handler.events.toSorted((a, b) => a.id.localeCompare(b.id));
  expect(inOrder.map(({ rawBody }) => rawBody.toString())).toEqual(documents);
  expect(await mended.api.items('/held')).toMatchObject([{ reason: 'invalid' }]);
});

describe.runIf(ON_POSTGRES)('sealed deliveries', () => {
  test('come in while a replica with the wrong key, or none, still takes them', async () => {
    const handler = recorder('portal:*');
    const wrong = await startInbox({ keys: WRONG });
    const { storage } = wrong;
    const keyless = await startInbox({ storage, keys: { talonic: KEYS.talonic } });
    expect((await keyless.send({ eventId: 'early' })).status).toBe(404);
    const [mended] = await Promise.all([1, 2].map(() => startInbox({ storage, handlers: { handler } })));
    await eventually(() => handler.events.length === 1);

    const keys = Array.from({ length: 600 }, (_, n) => `key-${n}`);
    for (let n = 0; n < keys.length; n += 50)
      await Promise.all(keys.slice(n, n + 50).map((eventId) => wrong.send({ eventId })));
    await eventually(() => handler.events.length >= 601, 50_000);
    await untilSealed(mended, 0);
    await mended.settled();
    expect(handler.events.map(({ dedupeKey }) => dedupeKey).sort()).toEqual(['early', ...keys].sort());
  });

  test('are each handled once, though the process is killed between storing their events and removing them', async () => {
    const project = await makeProject({ 'handlers/write.ts': writingHandler() });
    const wrong = await project.serve({ WEBHOOK_PRIVATE_KEY: WRONG.portal });
    for (const eventId of ['a', 'b']) await wrong.send({ eventId });
    await wrong.kill('SIGTERM');
    await project.sql(
      `create function refuse() returns trigger language plpgsql as $$ begin raise 'not now'; end $$;
       create trigger refuse before delete on webhook_inbox.unverified execute function refuse()`,
    );
    const first = await project.serve();
    await eventually(async () => (await first.api.items('/jobs?state=done')).length === 2);
    await first.kill('SIGKILL');
    await project.sql('drop function refuse cascade');
    expect(await sealedCount(project)).toBe(2);

    const second = await project.serve();
    await untilSealed(project, 0);
    expect(await second.api.items('/jobs')).toHaveLength(2);
    expect(await keysWritten(project)).toEqual(['a', 'b']);
  });

  test('keep only the headers that their source lists, and a signed time is judged as of arrival', async () => {
    const timed = defineSource({
      secretEnv: 'TIMED_SECRET',
      signature: {
        toleranceMs: 3_000,
        read: (headers) => ({
          ...hexSignature('x-signature').read(headers),
          prefix: headers['x-time'],
          signedAt: Number(headers['x-time']),
        }),
      },
      headers: ['x-id'],
      envelope: z.looseObject({}),
      events: {},
      typeOf: () => 'ping',
      dedupeKey: (_payload, { headers }) => headers['x-id'],
    });
    const wrong = await startInbox({ sources: { timed }, keys: { timed: 'wrong' } });
    const post = (id, time) =>
      wrong.post('timed', '{}', { 'x-id': id, 'x-time': time, 'x-signature': sign(`${time}{}`), cookie: 'private' });
    await Promise.all([post('a', Date.now()), post('b', Date.now()), post('stale', Date.now() - 60_000)]);
    await untilSealed(wrong, 2);
    expect(JSON.stringify(await sealed(wrong))).not.toContain('private');
    await sleep(3_000);

    const handler = recorder();
    await startInbox({
      storage: wrong.storage,
      sources: { timed },
      keys: { timed: KEYS.portal },
      handlers: { handler },
    });
    await eventually(() => handler.events.length === 2);
    expect(handler.events.map(({ dedupeKey }) => dedupeKey).sort()).toEqual(['a', 'b']);
  });

  test('make way largest first and then newest, and all that go are counted', async () => {
    const inbox = await startInbox({ unverifiedMaxBytes: 100_000 });
    const steps = [
      ['a', 30_000, 'a'],
      ['b', 30_000, 'ab'],
      ['c', 30_000, 'ab'],
      ['d', 200_000, 'ab'],
      ['e', 20_000, 'ae'],
      ['f', 25_000, 'aef'],
      ['g', 10_000, 'efg'],
    ];
    for (const [n, [letter, size, kept]] of steps.entries()) {
      await forge(inbox, letter.repeat(size));
      await eventually(async () => (await sealedCount(inbox)) + ((await dropped(inbox)) ?? 0) === n + 1);
      expect((await sealed(inbox)).map(({ body }) => String.fromCharCode(body[0])).join('')).toBe(kept);
    }
  });

  test('number at most 100,000 for a source', async () => {
    const inbox = await startInbox();
    await inbox.sql(
      `insert into webhook_inbox.unverified (source, tried_with, hash, arrived_at, expires_at, size, cost, request, body)
       select 'portal', '{}', gen_random_uuid(), now(), now() + interval '1 day', 1, 401, '{"digests":[]}', 'x' from generate_series(1, 99998)`,
    );
    await Promise.all([1, 2, 3, 4, 5].map(() => forge(inbox)));
    await eventually(async () => (await dropped(inbox)) === 3);
    expect(await sealedCount(inbox)).toBe(100_000);
  });

  test.each(['no other', 'a long'])(
    'stay within the limit on disk under ever smaller ones, beside %s transaction',
    async (other) => {
      const limit = 8 * 2 ** 20;
      const inbox = await startInbox({ unverifiedMaxBytes: limit });
      const reader = new pg.Client(inbox.storage.databaseUrl);
      await reader.connect();
      onTestFinished(() => reader.end());
      if (other === 'a long') await reader.query('begin isolation level repeatable read; select 1');
      let sent = 0;
      for (let size = 60_000; size > 48_000; size -= 1_000) {
        await Promise.all(Array.from({ length: 100 }, () => forge(inbox, randomBytes(size))));
        sent += 100;
        await eventually(async () => (await sealedCount(inbox)) + ((await dropped(inbox)) ?? 0) === sent);
      }
      const [{ bytes }] = await inbox.sql(`select pg_total_relation_size('webhook_inbox.unverified')::int as bytes`);
      expect(bytes).toBeGreaterThan(limit / 2);
      expect(bytes).toBeLessThanOrEqual(limit);
    },
  );

  test('expire with a shorter RETENTION_DAYS, and none is kept under a limit of 0', async () => {
    const brief = await startInbox({ retentionDays: 1 / 86_400 });
    const none = await startInbox({ storage: brief.storage, unverifiedMaxBytes: 0 });
    await Promise.all([forge(brief), forge(none)]);
    await none.stop();
    await eventually(async () => (await dropped(brief)) === 1);
    expect(await sealedCount(brief)).toBe(0);
  });
});
