import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { dropped, forge, stored, storedCount } from './unverified-rows.js';

const THIS_MINUTE = Date.now() - (Date.now() % 60_000);

/** Sets the clock by which the service in this process times an arrival. */
function arriveInMinute(minute: number) {
  vi.useFakeTimers({ toFake: ['Date'], now: THIS_MINUTE + minute * 60_000, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
}

const untilDealtWith = (inbox, count) =>
  eventually(async () => (await storedCount(inbox)) + ((await dropped(inbox)) ?? 0) === count);

describe.runIf(ON_POSTGRES)('unverified deliveries', () => {
  test('make way newest first, from the minute that holds the most, and all that are dropped are counted', async () => {
    const inbox = await startInbox({ unverifiedMaxBytes: 100_000 });
    const steps = [
      { minute: 0, letter: 'a', size: 18_000, kept: 'a' },
      { minute: 1, letter: 'b', size: 19_000, kept: 'ab' },
      { minute: 1, letter: 'c', size: 19_000, kept: 'abc' },
      { minute: 1, letter: 'd', size: 19_000, kept: 'abcd' },
      { minute: 1, letter: 'e', size: 5_000, kept: 'abcd' },
      { minute: 2, letter: 'f', size: 20_000, kept: 'abcf' },
      { minute: 3, letter: 'g', size: 200_000, kept: 'abcf' },
      { minute: 3, letter: 'h', size: 10_000, kept: 'abfh' },
      { minute: 4, letter: 'i', size: 60_000, kept: 'abfh' },
    ];
    for (const [n, { minute, letter, size, kept }] of steps.entries()) {
      arriveInMinute(minute);
      await forge(inbox, letter.repeat(size));
      await untilDealtWith(inbox, n + 1);
      expect((await stored(inbox)).map(({ body }) => String.fromCharCode(body[0])).join('')).toBe(kept);
    }
  });

  test('that are real survive a burst of one-byte forgeries, whether they come before it or after it', {
    tags: 'slow',
  }, async () => {
    const wrong = await startInbox({ keys: { portal: 'whk_wrong' }, unverifiedMaxBytes: 50_000 });
    const send = (eventId) => wrong.send({ eventId, text: 'x'.repeat(2_000) });
    arriveInMinute(0);
    await send('before');
    arriveInMinute(1);
    await Promise.all(Array.from({ length: 120 }, () => forge(wrong, 'x')));
    await untilDealtWith(wrong, 121);
    arriveInMinute(2);
    await send('after');
    await untilDealtWith(wrong, 122);
    expect(await dropped(wrong)).toBeGreaterThan(0);
    await wrong.stop();

    const handler = recorder('portal:*');
    await startInbox({ storage: wrong.storage, handlers: { handler } });
    await expect
      .poll(() => handler.events.map(({ dedupeKey }) => dedupeKey).sort(), { timeout: 10_000 })
      .toEqual(['after', 'before']);
  });

  test('number at most 100,000 for a source', async () => {
    const inbox = await startInbox();
    await inbox.sql(
      `insert into webhook_inbox.unverified (source, tried_with, hash, arrived_at, expires_at, size, cost, request, body)
       select 'portal', '{}', gen_random_uuid(), now(), now() + interval '1 day', 1, 401, '{"digests":[]}', 'x' from generate_series(1, 99998)`,
    );
    await Promise.all([1, 2, 3, 4, 5].map(() => forge(inbox)));
    await eventually(async () => (await dropped(inbox)) === 3);
    expect(await storedCount(inbox)).toBe(100_000);
  });

  test.each(['no other', 'a long'])(
    'stay within the limit on disk while each minute evicts rows of earlier minutes, beside %s transaction',
    { tags: 'slow' },
    async (other) => {
      const limit = 8 * 2 ** 20;
      const inbox = await startInbox({ unverifiedMaxBytes: limit });
      const reader = new pg.Client(inbox.storage.databaseUrl);
      await reader.connect();
      onTestFinished(() => reader.end());
      if (other === 'a long') await reader.query('begin isolation level repeatable read; select 1');
      let sent = 0;
      for (let minute = 0; minute < 8; minute++) {
        arriveInMinute(minute);
        await Promise.all(Array.from({ length: 100 }, () => forge(inbox, randomBytes(60_000))));
        sent += 100;
        await eventually(async () => (await storedCount(inbox)) + ((await dropped(inbox)) ?? 0) === sent);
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
    expect(await storedCount(brief)).toBe(0);
  });
});
