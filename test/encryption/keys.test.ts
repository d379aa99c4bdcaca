import { describe, expect, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { EncryptionKey } from '../../src/store/encryption/keyring.ts';
import { recorder } from '../support/inbox.js';
import { KEYS } from '../support/sender.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { BODIES, MARKER, newKey, startScene, tablesWith } from './scene.js';

const SLOW = { tags: 'slow' };
const [KEY, OTHER] = [newKey(), newKey()];
const idOf = (key) => new EncryptionKey(key).id;

describe('the cipher', () => {
  const key = new EncryptionKey(Buffer.alloc(32, 7).toString('base64'));

  test('reads the stored format', () => {
    expect(key.id).toBe('8697f5c0');
    expect(
      key.decrypt('body', Buffer.from('AFFWo93QZ85b4zM43gn0fGqjWLg1Rm6DxTAzuWRd5RbE', 'base64'), '').toString(),
    ).toBe('{}');
    expect(
      key
        .decrypt(
          'body',
          Buffer.from(
            'AVFWf4puAOdvet84Gq1KU6cfWcLoglv9kprR3tQX67gHFKL1ZQJ9T1vrjrrnfxV8q0J3ueKS3XpcccKowmtixItj+A/FpZbdr4x3jO1caa7VdvNeZ1ZgO0wzjE8d7Iw8SGolew==',
            'base64',
          ),
          '',
        )
        .toString(),
    ).toBe('{}'.repeat(1_000));
  });

  test('refuses a ciphertext with any byte changed, cut short, or made for another purpose', () => {
    const stored = key.encrypt('body', Buffer.from('{"a":1}'));
    const changed = [...stored].map((byte, at) => Buffer.from(stored).fill(byte ^ 1, at, at + 1));
    for (const damaged of [...changed, ...changed.map((_, length) => stored.subarray(0, length))])
      expect(() => key.decrypt('body', damaged, 'It')).toThrow('It cannot be decrypted');
    expect(() => key.decrypt('message', stored, 'It')).toThrow('It cannot be decrypted');
  });

  test('uses no nonce twice', () => {
    const nonces = Array.from({ length: 1_000 }, () => key.encrypt('body', Buffer.alloc(0)).toString('hex', 3, 15));
    expect(new Set(nonces).size).toBe(1_000);
  });
});

test('a key of the wrong length is refused with the command that makes one, and is not quoted', () => {
  const options = { dataDir: 'unused', keys: KEYS };
  for (const wrong of ['c2hvcnQ=', 'ab'.repeat(32), `${KEY}AAAA`]) {
    expect(() => createInbox({ ...options, encryptionKeys: [KEY, wrong] })).toThrow(
      /^A setting needs fixing:\n {2}- encryptionKeys\[1\] must be 32 bytes as base64, .*"openssl rand -base64 32" makes a key\.$/,
    );
  }
  expect(() => createInbox({ ...options, encryptionKeys: [KEY, OTHER, KEY] })).toThrow('two keys at most');
  for (const pasted of [` "${KEY}"\r\n`, Buffer.from(KEY, 'base64').toString('base64url')])
    expect(() => createInbox({ ...options, encryptionKeys: pasted })).not.toThrow();
});

test('a process that lacks a key starts only if no stored row needs that key', SLOW, async () => {
  const unused = await startScene({ encryptionKey: OTHER });
  const { storage } = unused;
  await unused.stop();
  await (await startScene({ storage })).stop();
  const inbox = await startScene({ storage, encryptionKey: KEY });
  await inbox.portal(BODIES.large);
  await inbox.settled();
  const refusal = new RegExp(
    `need the encryption key ${idOf(KEY)}.*webhook-inbox encrypt --give-up ${idOf(KEY)}$`,
    's',
  );
  await inbox.stop();
  for (const keys of [{}, { encryptionKey: OTHER }])
    await expect(startScene({ storage, ...keys })).rejects.toThrow(refusal);

  // After the erasure, only the event's keyed hash is left. The second key reads the hashing key too.
  const both = await startScene({ storage, encryptionKey: OTHER, encryptionKeyPrevious: KEY });
  await both.api('/erase', { id: await both.idOf('large') });
  await both.stop();
  await expect(startScene({ storage })).rejects.toThrow('Stored rows need the encryption key');
  await startScene({ storage, encryptionKey: OTHER });
});

test.runIf(ON_POSTGRES)('a process does not start beside one with which it shares no key', SLOW, async () => {
  const { storage } = await startScene({ encryptionKeyPrevious: KEY });
  await expect(startScene({ storage, encryptionKey: OTHER })).rejects.toThrow(
    `A running process has the encryption key ${idOf(KEY)}`,
  );
  await startScene({ storage });
});

test.runIf(ON_POSTGRES).each([
  ['plain', {}],
  ['serial', { serialKey: () => 'one' }],
  ['partitioned', { partition: { key: () => 'one', concurrency: 1 } }],
])('a running process leaves a %s job whose key it lacks, and counts no attempt', SLOW, async (_, options) => {
  const [unable, able] = [0, 1].map(() => recorder('portal:*', { ...options, maxAttempts: 1 }));
  const keyless = await startScene({ handlers: { save: unable } });
  const { storage } = keyless;
  const receiver = await startScene({ storage, encryptionKey: KEY, role: 'receiver', handlers: {} });
  for (const n of [1, 2, 3]) await receiver.send({ n });
  const reports = () => keyless.logs.filter(({ msg }) => msg.startsWith('jobs are left for a process'));
  await eventually(() => reports().length > 0);

  await startScene({ storage, encryptionKey: KEY, handlers: { save: able } });
  expect((await receiver.settled()).map(({ state, attempts }) => [state, attempts])).toEqual(
    Array(3).fill(['done', 1]),
  );
  expect({ unable: unable.events.length, able: able.events.length }).toEqual({ unable: 0, able: 3 });
  expect(reports().map(({ cause }) => cause)).toEqual([expect.stringContaining(`the key ${idOf(KEY)}`)]);
});

test.runIf(ON_POSTGRES).each([
  ['ready', 0],
  ['suspect', 2],
])('a %s job stays due for others while a process lacks its key', SLOW, async (waitsAs, crashes) => {
  const { storage } = await startScene({ handlers: { save: recorder('portal:*') } });
  const receiver = await startScene({ storage, encryptionKey: KEY, role: 'receiver', handlers: {} });
  await receiver.api('/handlers/save/pause', {});
  await receiver.send({ n: 1 });
  await receiver.sql('update webhook_inbox.jobs set state = $1, crashes = $2', [waitsAs, crashes]);
  await receiver.api('/handlers/save/resume', {});
  const readJob = async () =>
    (await receiver.sql('select state, xmin::text as version, due_at <= now() as due from webhook_inbox.jobs'))[0];

  // Each claim that is given back leaves a new version of the row.
  const startedAt = Date.now();
  const waiting = new Map();
  await eventually(async () => {
    const { state, version, due } = await readJob();
    if (state === waitsAs && !waiting.has(version)) waiting.set(version, due);
    return waiting.size === 4;
  });
  expect([...waiting.values()]).toEqual([true, true, true, true]);
  // The process must not claim the job in a tight loop either.
  expect(Date.now() - startedAt).toBeGreaterThan(1_500);
});

test('a damaged ciphertext fails its own job and page by name, and nothing else', SLOW, async () => {
  const batched = [];
  const handlers = {
    single: recorder('portal:*'),
    serial: recorder('portal:*', { serialKey: () => 'one' }),
    batch: { on: 'portal:*', handleBatch: (events) => void batched.push(...events) },
  };
  const receiver = await startScene({ encryptionKey: KEY, role: 'receiver', handlers });
  for (const eventId of ['before', 'damaged', 'after']) await receiver.send({ eventId });
  const id = await receiver.idOf('damaged');
  await receiver.sql(
    'update webhook_inbox.events set body = set_bit(body, 200, 1 - get_bit(body, 200)) where id = $1',
    [id],
  );
  await receiver.stop();
  const inbox = await startScene({
    storage: receiver.storage,
    encryptionKey: OTHER,
    encryptionKeyPrevious: KEY,
    handlers,
  });

  const message = expect.stringContaining(`The body of ${id} cannot be decrypted, because its ciphertext is damaged.`);
  const dead = (await inbox.settled()).filter(({ state }) => state === 'dead');
  expect(dead).toMatchObject(Array(3).fill({ eventId: id, attempts: 1, message }));
  expect([handlers.single.events.length, handlers.serial.events.length, batched.length]).toEqual([2, 2, 2]);
  expect((await inbox.api(`/events/${id}/body`)).body.error).toMatchObject({ message });
  // An erasure that skipped the body could not promise that the text is gone.
  expect((await inbox.api('/erase', { containing: 'nobody' })).body.error).toMatchObject({ message });
  expect(await inbox.encrypt()).toMatchObject({ counts: { events: 2 }, unreadable: [message] });

  await inbox.sql(`update webhook_inbox.attempts set message = '"broken'`);
  for (const path of ['/events', '/jobs', '/jobs?message=a', '/dead', '/find?text=doc', `/events/${id}`])
    expect((await inbox.api(path)).status, path).toBe(200);
  expect((await inbox.api('/erase', { id, force: true })).body.count).toBe(1);
  expect((await inbox.api('/events?containing=doc')).body.items).toHaveLength(2);
});

test.runIf(ON_POSTGRES)("an app's transaction encrypts what it emits, or is refused", SLOW, async () => {
  const save = recorder('app:*');
  const inbox = await startScene({ encryptionKey: KEY, encryptionKeyPrevious: OTHER, handlers: { save } });
  const { databaseUrl } = inbox.storage;
  const db = await connect(databaseUrl);
  const appWith = (encryptionKeys) => createInbox({ databaseUrl, keys: KEYS, encryptionKeys });
  const emit = (app) => app.emit('app:opened', { note: MARKER }, { key: 1, db, refs: [MARKER] });

  await expect(emit(appWith(undefined))).rejects.toThrow('This database is encrypted, and this process lacks its key.');
  await expect(emit(appWith(newKey()))).rejects.toThrow('The inbox does not know the encryption key');
  await expect(emit(appWith(OTHER))).rejects.toThrow(`The inbox does not encrypt with the key ${idOf(OTHER)}.`);
  const app = appWith(KEY);
  expect([(await emit(app)).status, (await emit(app)).status]).toEqual(['accepted', 'duplicate']);
  await app.schedule('app:due', { note: MARKER }, { key: 1, delayMs: 0, db });

  await eventually(() => save.events.length === 2);
  expect(save.events.map(({ payload }) => payload.note)).toEqual([MARKER, MARKER]);
  expect(await tablesWith(inbox, [MARKER])).toEqual([]);
  expect(await inbox.api.items('/held')).toEqual([]);
});
