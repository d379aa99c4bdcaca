import { describe, expect, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { EncryptionKey } from '../../src/store/encryption/keyring.ts';
import { CLI } from '../support/child.js';
import { keysWritten, launchForTest, makeProject, writingHandler } from '../support/project.js';
import { KEYS, post, talonicBody } from '../support/sender.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { holdOperatorsLock, newKey } from './scene.js';

const [KEY, NEXT] = [newKey(), newKey()];
const [ID, NEXT_ID] = [KEY, NEXT].map((key) => new EncryptionKey(key).id);
const FILES = { 'handlers/save.ts': writingHandler().replace(`'*'`, `'portal:*'`) };

const WAITING = `select from pg_stat_activity where datname = current_database() and wait_event = 'advisory'`;
const untilWaiting = (project) => eventually(async () => (await project.sql(WAITING)).length > 0, 30_000);

async function store(project, variables, eventIds) {
  const service = await project.serve(variables);
  for (let from = 0; from < eventIds.length; from += 50)
    await Promise.all(eventIds.slice(from, from + 50).map((eventId) => service.send({ eventId })));
  await service.kill('SIGTERM');
}

/** Starts `encrypt` on one plain event. The command cannot write until `blocker` commits. */
async function encryptUpToFirstWrite() {
  const project = await makeProject(FILES);
  await store(project, {}, ['a']);
  const blocker = await holdOperatorsLock(project.env.DATABASE_URL);
  const running = project.run(['encrypt'], { ENCRYPTION_KEY: KEY });
  await untilWaiting(project);
  return { project, blocker, running };
}

test('encrypt rewrites a stopped inbox, on either kind of database, and says when a key can go', async () => {
  const project = await makeProject(FILES);
  await store(project, {}, ['a', 'b']);
  expect(await project.run(['encrypt'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('openssl rand -base64 32'),
  });

  expect((await project.run(['encrypt'], { ENCRYPTION_KEY: KEY })).stdout).toMatch('Encrypted events: 2.');
  const rotated = await project.run(['encrypt'], { ENCRYPTION_KEY: NEXT, ENCRYPTION_KEY_PREVIOUS: KEY });
  expect(rotated.stdout).toContain(
    `All rows are under the key ${NEXT_ID}.\nYou can now remove ENCRYPTION_KEY_PREVIOUS.`,
  );
  expect((await (await project.serve({ ENCRYPTION_KEY: NEXT })).send({ eventId: 'a' })).body.status).toBe('duplicate');
});

test('encrypt rewrites an error message that looks like empty headers', async () => {
  const project = await makeProject({
    'handlers/fail.ts': `export default { on: 'portal:*', maxAttempts: 1, handle() { throw new Error('{}'); } };`,
  });
  const plain = await project.serve();
  await plain.send();
  await eventually(async () => (await plain.api.items('/jobs?state=dead')).length > 0);
  await plain.kill('SIGTERM');

  expect(await project.run(['encrypt'], { ENCRYPTION_KEY: KEY })).toMatchObject({ code: 0 });
  const encrypted = await project.serve({ ENCRYPTION_KEY: KEY });
  expect(await encrypted.api.items('/jobs?state=dead')).toMatchObject([{ message: '{}' }]);
});

describe.runIf(ON_POSTGRES)('on Postgres', () => {
  test('encrypt writes nothing if a process without the key starts before its first write', async () => {
    const { project, blocker, running } = await encryptUpToFirstWrite();
    const keyless = await project.serve({ ROLE: 'receiver' });
    await blocker.query('commit');
    expect(await running).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`does not encrypt with the key ${ID}`),
    });
    expect((await keyless.send({ eventId: 'a' })).body.status).toBe('duplicate');
  });

  test('encrypt goes on after a kill, and doctor counts the rows under each key', async () => {
    const project = await makeProject(FILES);
    await store(
      project,
      {},
      Array.from({ length: 700 }, (_, n) => `e${n}`),
    );
    expect((await project.run(['doctor'])).stdout).toContain('Encryption is off. To turn it on, set ENCRYPTION_KEY.');
    const encrypted = async () =>
      (await project.sql('select from webhook_inbox.events where encrypted_with is not null')).length;
    const blocker = await connect(project.env.DATABASE_URL);
    await blocker.query('begin; select from webhook_inbox.events order by id desc limit 1 for update');

    const env = { ...project.env, ENCRYPTION_KEY: KEY };
    const running = launchForTest(process.execPath, [CLI, 'encrypt'], { cwd: project.cwd, env });
    await eventually(async () => (await encrypted()) === 500, 30_000);
    await running.kill('SIGKILL');
    await blocker.query('commit');
    const { stdout } = await project.run(['doctor'], env);
    expect(stdout).toContain(`ENCRYPTION_KEY is the key ${ID}, with 500 rows.`);
    expect(stdout).toMatch(/Not encrypted: [\d,]+ rows\. To rewrite them, run: webhook-inbox encrypt/);

    expect(await project.run(['encrypt'], env)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Encrypted events: 200.'),
    });
    expect(await encrypted()).toBe(700);
    expect(await project.run(['doctor'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`--give-up ${ID}`),
    });
  });

  test('encrypt says what to do when it loses its connection', async () => {
    const { project, running } = await encryptUpToFirstWrite();
    await project.sql(WAITING.replace('select', 'select pg_terminate_backend(pid)'));
    expect(await running).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(
        /The command stopped early: .+ Run it again, and it continues where it stopped.\n$/,
      ),
    });
  });

  test('encrypt refuses a key that the running inbox does not encrypt with', async () => {
    const project = await makeProject(FILES);
    const keyless = await project.serve();
    await keyless.send();
    expect((await project.run(['encrypt'], { ENCRYPTION_KEY: KEY })).stderr).toContain(
      `has never encrypted with the key ${ID}`,
    );
    await keyless.kill('SIGTERM');

    await project.serve({ ENCRYPTION_KEY: KEY });
    await store(project, { ENCRYPTION_KEY: KEY }, []);
    const refused = await project.run(['encrypt'], { ENCRYPTION_KEY: NEXT, ENCRYPTION_KEY_PREVIOUS: KEY });
    expect(refused.stderr).toContain(`A running process still encrypts with the key ${ID}`);
    expect(await project.sql('select from webhook_inbox.events where encrypted_with is not null')).toEqual([]);
  });

  test('encrypt takes another pass for a row that changes meanwhile', async () => {
    const { blocker: eraser, running } = await encryptUpToFirstWrite();
    await eraser.query(
      `update webhook_inbox.events set body = null, erased_by = 'operator', erased_for_text = 1; commit`,
    );
    expect(await running).toMatchObject({ code: 0, stdout: expect.stringContaining('All rows are under the key') });
  });

  test("encrypt does not let a key go that an app's open transaction has used", async () => {
    const project = await makeProject(FILES);
    await store(project, { ENCRYPTION_KEY: KEY }, []);
    const databaseUrl = project.env.DATABASE_URL;
    const db = await connect(databaseUrl);
    await db.query('begin');
    await createInbox({ databaseUrl, keys: KEYS, encryptionKeys: KEY }).emit('app:late', {}, { key: 1, db });

    const running = project.run(['encrypt'], { ENCRYPTION_KEY: NEXT, ENCRYPTION_KEY_PREVIOUS: KEY });
    await untilWaiting(project);
    await db.query('commit');
    expect(await running).toMatchObject({ code: 1, stderr: expect.stringContaining(`with the key ${ID} meanwhile`) });
    expect((await project.start({ ENCRYPTION_KEY: NEXT }).exited).stderr).toContain('Stored rows need');
  });

  test("after a lost key is given up in a rotation, Talonic's new copy of a result is not dropped", async () => {
    const project = await makeProject(FILES);
    const deliver = async (variables) => {
      const service = await project.serve(variables);
      const { body } = await post(service.url, 'talonic', talonicBody('run.completed', { run_id: 'r', records: [] }));
      await service.kill('SIGTERM');
      return body.status;
    };
    await deliver({ ENCRYPTION_KEY: KEY });
    expect(await deliver({ ENCRYPTION_KEY: NEXT, ENCRYPTION_KEY_PREVIOUS: KEY })).toBe('duplicate');

    await project.run(['encrypt', '--give-up', ID, '--yes']);
    expect(await deliver({ ENCRYPTION_KEY: NEXT })).toBe('accepted');
  });

  test('giving up a lost key lets the inbox start, and a delivery that is sent again can be released', async () => {
    const project = await makeProject(FILES);
    await store(project, {}, ['plain']);
    await store(
      project,
      { ENCRYPTION_KEY: KEY, ROLE: 'receiver' },
      Array.from({ length: 1_100 }, (_, n) => `lost${n}`),
    );
    const giveUp = (id, ...more) => project.run(['encrypt', '--give-up', id, ...more]);
    expect((await project.start().exited).stderr).toContain(`webhook-inbox encrypt --give-up ${ID}`);
    expect((await project.run(['encrypt', '--give-up', ID, '--yes'], { ENCRYPTION_KEY: KEY })).stderr).toContain(
      'is not lost',
    );
    expect((await giveUp(NEXT_ID)).stderr).toContain(`It knows: ${ID}.`);
    expect((await giveUp(ID)).stderr).toMatch(
      /bodies of 1,100 events, and ends 1,100 unfinished or dead jobs.*Nothing was changed/s,
    );

    expect((await giveUp(ID, '--yes')).stdout).toContain('erased the bodies of 1,100 events');
    const service = await project.serve({ ENCRYPTION_KEY: NEXT });
    await service.send({ eventId: 'lost0' });
    const [held] = await service.api.items('/held');
    await service.api(`/held/${held.id}/release`, { kind: 'conflict' });
    await eventually(async () => (await keysWritten(project)).length === 2);
    expect((await service.api(`/events/${held.originalId}`)).body).toMatchObject({
      erasedBy: 'lost_key',
      jobs: [{ state: 'cancelled' }],
    });
    // The names of the lost events are gone, so `find` must not suggest that a document never arrived.
    expect((await service.api('/find?text=unknown.pdf')).body.unsearched).toMatchObject({ erasedBodies: true });
    expect(await service.api.items('/audit?action=encrypt')).toMatchObject([{ count: 1_100, filter: { giveUp: ID } }]);
  });
});
