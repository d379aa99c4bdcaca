// Rows hold plain hashes or keyed hashes. Each rule that compares deliveries must work across the two forms.
import { expect, test } from 'vitest';
import { portal } from 'webhook-inbox';
import * as z from 'zod';
import { portalBody } from '../support/sender.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { BODIES, holdOperatorsLock, MARKER, newKey, plant, startScene, tablesWith } from './scene.js';

const SLOW = { tags: 'slow' };
const KEY = newKey();
const KEYS_OF = {
  'no key': {},
  'a key that only reads': { encryptionKeyPrevious: KEY },
  'a key': { encryptionKey: KEY },
};

async function restart(inbox, options) {
  await inbox.stop();
  return startScene({ storage: inbox.storage, ...options });
}

const countsOf = async (inbox) =>
  (
    await inbox.sql(`select (select count(*)::int from webhook_inbox.held) as held,
      (select count(*)::int from webhook_inbox.events where source <> 'inbox') as events`)
  )[0];

test.each([
  ['no key', 'a key'],
  ['a key that only reads', 'no key'],
  ['a key that only reads', 'a key'],
  ['a key', 'a key that only reads'],
  ['a key', 'a key'],
])('what was stored with %s is known again with %s', SLOW, async (before, after) => {
  const earlier = await startScene(KEYS_OF[before]);
  await plant(earlier);
  const inbox = await restart(earlier, KEYS_OF[after]);
  const stored = await countsOf(inbox);

  async function repeatAll(round) {
    expect({
      same: await inbox.portal(BODIES.small),
      conflict: await inbox.portal(BODIES.conflict),
      invalid: await inbox.portal(BODIES.invalid),
      invalidWithHeaders: await inbox.github('broken', BODIES.invalid),
      sameContent: await Promise.all([1, 2, 3].map((n) => inbox.result(`${round}-${n}`))),
      sameHeaders: await inbox.github('a'),
      emitted: (await inbox.api('/emit', { type: 'app:saved', payload: { note: MARKER }, key: 1 })).body.status,
    }).toEqual({
      ...{ same: 'duplicate', conflict: 'duplicate', invalid: 'held', invalidWithHeaders: 'held' },
      ...{ sameContent: ['duplicate', 'duplicate', 'duplicate'], sameHeaders: 'duplicate', emitted: 'duplicate' },
    });
    expect(await countsOf(inbox)).toEqual(stored);
  }
  await repeatAll('before');
  if (after === 'a key') await inbox.encrypt();
  await repeatAll('after');

  expect([await inbox.github('b'), await inbox.github('b')]).toEqual(['accepted', 'duplicate']);
  expect(await inbox.result('first', { changed: true })).toBe('duplicate');
  expect(await countsOf(inbox)).toEqual({ events: stored.events + 1, held: stored.held + 1 });
});

test.each([
  ['no key', 'a key', 'a key'],
  ['a key', 'a key that only reads', 'a key'],
  ['a key', 'a key', 'a key'],
])('a delivery held with %s, and then accepted with %s, is released and erased as a copy', SLOW, async (...keys) => {
  const strict = portal({ events: { extraction: z.object({ total: z.number() }) } });
  let inbox = await startScene({
    ...KEYS_OF[keys[0]],
    sources: { portal: strict },
    keys: { portal: 'whk_test_portal_key' },
  });
  const bodies = ['released', 'erased'].map((eventId) => portalBody({ eventId, note: MARKER }));
  for (const body of bodies) expect(await inbox.portal(body)).toBe('held');
  inbox = await restart(inbox, KEYS_OF[keys[1]]);
  for (const body of bodies) expect(await inbox.portal(body)).toBe('accepted');
  await inbox.settled();
  inbox = await restart(inbox, KEYS_OF[keys[2]]);

  const [, released] = await inbox.api.items('/held');
  expect((await inbox.api(`/held/${released.id}/release`, {})).body.status).toBe('duplicate');
  await inbox.api('/erase', { id: await inbox.idOf('erased') });
  expect(await inbox.sql('select from webhook_inbox.held where body is not null')).toEqual([]);
});

test("an erasure spares the same customers' rows after the key was turned on", SLOW, async () => {
  const handle = ({ payload }, { emit }) => payload.rows.map((name) => emit('app:row', { name }, { key: name }));
  const handlers = { split: { on: 'portal:*', handle } };
  let inbox = await startScene({ handlers });
  await inbox.send({ rows: ['Ada', 'Bob', 'Eve'] });
  await inbox.settled();
  await inbox.api('/erase', { containing: 'Ada', type: 'app:row' });
  inbox = await restart(inbox, { handlers, encryptionKey: KEY });
  await inbox.encrypt();

  await inbox.api('/erase', { containing: 'Ada' });
  const kept = await inbox.sql('select dedupe_key from webhook_inbox.events where body is not null order by 1');
  expect(kept.map(({ dedupe_key }) => dedupe_key)).toEqual(['row:Bob', 'row:Eve']);
});

test.runIf(ON_POSTGRES)('a running process without the key refuses only what it cannot compare', SLOW, async () => {
  const keyless = await startScene();
  const keyed = await startScene({ storage: keyless.storage, encryptionKey: KEY });
  await keyed.result('first');
  await keyed.github('a');

  expect([await keyless.result('again'), await keyless.github('a')]).toEqual([503, 503]);
  expect(await keyless.portal(BODIES.large)).toBe('accepted');
  expect(await countsOf(keyed)).toEqual({ events: 3, held: 0 });
});

test.runIf(ON_POSTGRES)('encrypting brings back no body that was removed after it was read', SLOW, async () => {
  const earlier = await startScene();
  await plant(earlier);
  const inbox = await restart(earlier, { encryptionKey: KEY });
  const eraser = await holdOperatorsLock(inbox.storage.databaseUrl);
  const encrypting = inbox.encrypt();
  await eventually(() => inbox.waitingFor('advisory'));
  await eraser.query(`update webhook_inbox.events set body = null, headers = null, erased_by = 'operator'; commit`);
  await encrypting;

  expect(await inbox.sql('select from webhook_inbox.events where body is not null or headers is not null')).toEqual([]);
  expect(await tablesWith(inbox, [MARKER])).toEqual([]);
});

test.runIf(ON_POSTGRES)('replicas that stop and start in the first deploy keep one hashing key', SLOW, async () => {
  const reading = await startScene({ encryptionKeyPrevious: KEY });
  const { storage } = reading;
  for (const keys of ['a key that only reads', 'no key', 'a key that only reads'])
    await (await startScene({ storage, ...KEYS_OF[keys] })).stop();
  const keyed = await startScene({ storage, encryptionKey: KEY });

  expect([await keyed.github('a'), await keyed.result('first')]).toEqual(['accepted', 'accepted']);
  expect([await reading.github('a'), await reading.result('again')]).toEqual(['duplicate', 'duplicate']);
  // The process that only reads has added no plain hash of the result's content.
  expect(await keyed.sql('select from webhook_inbox.catch_up_ids')).toHaveLength(1);
});

test('two held rows whose hashes become equal are both encrypted', SLOW, async () => {
  const earlier = await startScene();
  await earlier.github('broken', BODIES.invalid);
  // 0.1.0 stored the same delivery without the hash of its headers.
  await earlier.sql(`insert into webhook_inbox.held (id, source, reason, size, issues, headers, body_hash, body)
    select id + 1000, source, reason, size, issues, headers, sha256(body), body from webhook_inbox.held`);
  const inbox = await restart(earlier, { encryptionKey: KEY });

  expect((await inbox.encrypt()).counts['held deliveries']).toBe(2);
  await inbox.github('broken', BODIES.invalid);
  expect(await countsOf(inbox)).toEqual({ held: 2, events: 0 });
});
