import { expect, test } from 'vitest';
import { countRowsByKey } from '../../src/store/encryption/usage.ts';
import { recorder } from '../support/inbox.js';
import { KEYS, portalBody } from '../support/sender.js';
import { eventually } from '../support/wait.js';
import { BODIES, MARKER, newKey, plant, readEverything, sha256, startScene, tablesWith } from './scene.js';

const SLOW = { tags: 'slow' };

/** The marker, and each plain hash with which somebody could test a guess. GitHub's dedupe key is the hash of its body. */
async function secretsOf(inbox) {
  const { member: _isInItsDedupeKey, ...bodies } = BODIES;
  const contents = await inbox.sql(
    `select encode(content_hash, 'hex') as hash from webhook_inbox.events where source = 'talonic'`,
  );
  const short = [`Bad number ${MARKER}`, `content talonic:${contents[0].hash}`].map((text) =>
    sha256(text).slice(0, 32),
  );
  return [MARKER, ...[...Object.values(bodies), `{"note":"${MARKER}"}`].map(sha256), contents[0].hash, ...short];
}

test(
  'with a key, no table holds a payload or its plain hash, and operators read what they read without a key',
  SLOW,
  async () => {
    const plain = await startScene();
    await plant(plain);
    const secrets = await secretsOf(plain);
    const everywhere = ['attempts', 'catch_up_ids', 'events', 'held', 'jobs', 'refs', 'unverified'];
    expect(await tablesWith(plain, secrets)).toEqual(everywhere);

    const inbox = await startScene({ encryptionKey: newKey() });
    await plant(inbox);
    const read = await readEverything(inbox);
    expect(await tablesWith(inbox, secrets)).toEqual([]);

    const withoutIdsAndTimes = (value) =>
      JSON.stringify(value, null, 1)
        .replace(/\d{19}|\d{4}-\d\d-\d\dT[\d:.]+Z|[\da-f-]{36}/g, '')
        .replace(/(durationMs|time|pid)\\?": ?\d+/g, '');
    expect(withoutIdsAndTimes(read)).toEqual(withoutIdsAndTimes(await readEverything(plain)));
    expect(read).toMatchObject({ deadByMessage: 1, byOtherMessage: [], byMessage: [await inbox.idOf('dies')] });
    expect(read.bodies).toEqual(expect.arrayContaining([BODIES.small, BODIES.large]));
    expect(Math.min(read.byFileName.length, read.found.length, read.byHash.length, read.deadByHash.length)).toBe(1);
  },
);

test('stored rows read the same before and after they are encrypted, and after a rotation', SLOW, async () => {
  const [first, second] = [newKey(), newKey()];
  let inbox = await startScene();
  await plant(inbox);
  const [secrets, before] = [await secretsOf(inbox), await readEverything(inbox)];

  for (const keys of [{ encryptionKey: first }, { encryptionKey: second, encryptionKeyPrevious: first }]) {
    await inbox.stop();
    inbox = await startScene({ storage: inbox.storage, ...keys });
    expect(await readEverything(inbox)).toEqual(before);
    expect((await inbox.encrypt()).counts).toMatchObject({ events: 7, 'held deliveries': 3, 'error messages': 1 });
    expect(await readEverything(inbox)).toEqual(before);
    expect(await tablesWith(inbox, secrets)).toEqual([]);
    expect([...(await countRowsByKey(inbox.database.admin)).keys()]).toEqual([inbox.database.admin.keyring.current.id]);
    expect(Object.values((await inbox.encrypt()).counts)).toEqual([0, 0, 0, 0, 0]);
  }
  await inbox.stop();
  expect(await readEverything(await startScene({ storage: inbox.storage, encryptionKey: second }))).toEqual(before);
});

test('a large body is compressed before it is encrypted, and no two ciphertexts are alike', async () => {
  const inbox = await startScene({ encryptionKey: newKey() });
  await inbox.portal(BODIES.large);
  for (const key of [1, 2]) await inbox.api('/emit', { type: 'app:same', payload: 'same', key });

  const [large, one, other] = await inbox.sql('select body, size from webhook_inbox.events order by id');
  expect(large.body.length).toBeLessThan(large.size / 10);
  expect(one.body).not.toEqual(other.body);
});

test('an encrypted unverified delivery is let in once its signing key is set', SLOW, async () => {
  const encryptionKey = newKey();
  const wrong = await startScene({ encryptionKey, keys: { portal: 'whk_wrong' } });
  for (const _ of [1, 2]) expect(await wrong.portal(BODIES.small)).toBe(401);
  await wrong.stop();

  const save = recorder();
  const inbox = await startScene({ storage: wrong.storage, encryptionKey, keys: KEYS, handlers: { save } });
  await eventually(() => save.events.length > 0);
  expect(save.events.map(({ rawBody }) => rawBody.toString())).toEqual([BODIES.small]);
  expect(await tablesWith(inbox, [MARKER])).toEqual([]);
});

test('a search of messages goes on past the encrypted messages that one read takes', SLOW, async () => {
  const handle = ({ payload }) => Promise.reject(new Error(`Number ${payload.n}.`));
  const inbox = await startScene({
    encryptionKey: newKey(),
    handlers: { fail: { on: 'portal:*', maxAttempts: 1, handle } },
  });
  for (let from = 0; from < 700; from += 50)
    await Promise.all(Array.from({ length: 50 }, (_, n) => inbox.portal(portalBody({ n: from + n }))));
  await inbox.settled();

  expect((await inbox.api.items('/jobs?message=number 7.&limit=5')).map(({ message }) => message)).toEqual([
    'Number 7.',
  ]);
  expect((await inbox.api('/replay', { state: 'dead', message: '0.', dryRun: true })).body.count).toBe(70);
  const pages = [(await inbox.api('/dead?message=0.&limit=50')).body];
  pages.push((await inbox.api(`/dead?message=0.&limit=50&cursor=${pages[0].nextCursor}`)).body);
  expect(new Set(pages.flatMap(({ items }) => items.map(({ message }) => message))).size).toBe(70);
});

test('a dead job that was replayed keeps no plain hash of its message', SLOW, async () => {
  const earlier = await startScene();
  await earlier.portal(BODIES.dies);
  await earlier.settled();
  await earlier.api('/handlers/work/pause', {});
  await earlier.api('/replay', { state: 'dead' });
  await earlier.stop();
  const inbox = await startScene({ storage: earlier.storage, encryptionKey: newKey() });

  await inbox.encrypt();
  expect(await tablesWith(inbox, [sha256(`Bad number ${MARKER}`).slice(0, 32)])).toEqual([]);
});
