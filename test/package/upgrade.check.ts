import { execFileSync } from 'node:child_process';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MARKER, newKey } from '../encryption/scene.js';
import { postgresProgram } from '../support/postgres.js';
import { keysWritten, logged, makeProject, writingHandler } from '../support/project.js';
import { post, talonicBody } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';
import { HAS_HISTORY, RELEASES, serveReleased } from './released.js';

const part = (group, index, total) => ({
  eventId: `${group}-${index}`,
  extractionGroupId: group,
  extractionGroupIndex: index,
  extractionGroupTotal: total,
});
const errorsOf = (service) => service.logs().filter(({ level }) => level >= 50);
const makeEmptyProject = async (files) => makeProject(files, { DATABASE_URL: (await emptyStorage()).databaseUrl });

describe.runIf(HAS_HISTORY)('upgrading', () => {
  test.runIf(ON_POSTGRES)('a replica of 0.2.0 works on while a new one migrates and joins it, under load', async () => {
    const handler = (name, on, options = '') => `export default { on: '${on}', ${options}
      setup: ({ db }) => db.query('create table if not exists effects (n serial, handler text, key text, doc text, pid int)'),
      async handle({ dedupeKey, payload }, { db, parts }) {
        ${name === 'group' ? 'let count = 0; for await (const _ of parts()) count++; if (count !== 4) throw new Error();' : ''}
        await db.query("insert into effects values (default, '${name}', $1, $2, $3)", [dedupeKey, payload._id, process.pid]);
      } };`;
    const project = await makeEmptyProject({
      'handlers/plain.ts': handler('plain', 'portal:*'),
      'handlers/serial.ts': handler('serial', 'portal:*', 'serialKey: (event) => event.payload._id,'),
      'handlers/group.ts': handler('group', 'inbox:group.complete'),
      'handlers/emit.ts': `export default { on: 'portal:*', handle: ({ dedupeKey }, { emit }) => emit('app:next', {}, { key: dedupeKey }) };`,
      'handlers/next.ts': handler('next', 'app:next'),
    });
    const old = await serveReleased('0.2.0', project);
    const replicas = [old];
    const sent = {};
    const statuses = new Set();
    let sending = true;
    // Each sender has a document of its own, and sends some of its events to every replica at once.
    async function sender(doc) {
      sent[doc] = [];
      for (let n = 0; sending || n % 4 > 0; n++) {
        const fields = { _id: doc, ...part(`${doc}-${n >> 2}`, n % 4, 4) };
        const targets = n % 3 === 0 ? replicas : [replicas[n % replicas.length]];
        for (const { status } of await Promise.all(targets.map((each) => each.send(fields)))) statuses.add(status);
        sent[doc].push(fields.eventId);
        await sleep(20);
      }
    }
    const senders = Promise.all(['a', 'b', 'c', 'd', 'e', 'f'].map(sender));
    async function afterMore(count) {
      const before = sent.a.length;
      await eventually(() => sent.a.length >= before + count, 60_000);
    }

    await afterMore(10);
    const dump = new pg.Client(project.env.DATABASE_URL).on('error', () => {});
    await dump.connect();
    onTestFinished(() => dump.end());
    await dump.query('begin; lock webhook_inbox.events in access share mode');
    const starting = project.serve();
    await eventually(
      async () =>
        (await project.sql('select from pg_locks where not granted and mode = $1', ['AccessExclusiveLock'])).length,
      60_000,
    );
    await afterMore(20);
    await dump.query('commit');
    const current = await starting;
    replicas.push(current);
    await afterMore(100);
    expect((await old.api('/status')).status).toBe(200);
    sending = false;
    await senders;
    await eventually(async () => (await project.sql('select from webhook_inbox.jobs')).length === 0, 60_000);

    const effects = await project.sql('select * from effects order by n');
    const keysOf = (name, doc) =>
      effects.filter((row) => row.handler === name && (!doc || row.doc === doc)).map(({ key }) => key);
    const all = Object.values(sent).flat();
    expect([...statuses]).toEqual([200]);
    expect(keysOf('plain').sort()).toEqual(all.sort());
    expect(keysOf('next').sort()).toEqual(all.map((key) => `next:${key}`));
    for (const doc of Object.keys(sent)) expect(keysOf('serial', doc)).toEqual(sent[doc]);
    expect({ runs: keysOf('group').length, groups: new Set(keysOf('group')).size }).toEqual({
      runs: all.length / 4,
      groups: all.length / 4,
    });
    expect(new Set(effects.slice(-200).map(({ pid }) => pid)).size).toBe(2);
    expect(await project.sql('select from webhook_inbox.attempts')).toEqual([]);
    expect((await old.kill('SIGTERM')).code).toBe(0);
    await current.kill('SIGTERM');

    const rolledBack = await serveReleased('0.2.0', project);
    await rolledBack.send({ _id: 'a', eventId: 'after the rollback' });
    await eventually(async () => (await project.sql('select from effects')).length === effects.length + 3);
    expect([...replicas, rolledBack].flatMap(errorsOf)).toEqual([]);
  });

  test.runIf(ON_POSTGRES)('what a receiver of 0.2.0 stored before any handler existed gets its jobs', async () => {
    const project = await makeEmptyProject({ 'handlers/save.ts': writingHandler(), 'none/.keep': '' });
    const receiver = await serveReleased('0.2.0', project, { ROLE: 'receiver', HANDLERS_DIR: 'none' });
    for (const eventId of ['a', 'b']) await receiver.send({ eventId });

    await project.serve({ ROLE: 'worker' });
    await receiver.send({ eventId: 'c' });
    await eventually(async () => (await keysWritten(project)).length === 3);
    expect(await keysWritten(project)).toEqual(['a', 'b', 'c']);
  });

  test.runIf(ON_POSTGRES)(
    'a database of 0.2.0 is encrypted, and has its key rotated, while it takes deliveries',
    async () => {
      const project = await makeEmptyProject({
        'handlers/save.ts': writingHandler({ options: 'maxAttempts: 1,' }).replace(`'*'`, `'portal:*'`),
      });
      const replicas = [await serveReleased('0.2.0', project), await serveReleased('0.2.0', project)];
      const [sent, statuses, services] = [[], new Set(), [...replicas]];
      const serving = new Set(replicas);
      let sending = true;
      // Each round sends a new delivery to every replica at once, and repeats an older delivery.
      async function sendRound() {
        const eventIds = [`e${sent.length}`, `e${sent.length >> 1}`];
        const send = (service) => eventIds.map((eventId) => service.send({ eventId, note: MARKER }));
        for (const { status } of await Promise.all([...serving].flatMap(send))) statuses.add(status);
        sent.push(eventIds[0]);
      }
      const sender = (async () => {
        while (sending) await sendRound().then(() => sleep(10));
      })();
      async function afterMore(count) {
        const before = sent.length;
        await eventually(() => sent.length >= before + count, 60_000);
      }
      async function deploy(variables) {
        for (const [n, old] of replicas.entries()) {
          replicas[n] = await project.serve(variables);
          services.push(replicas[n]);
          serving.add(replicas[n]);
          await afterMore(10);
          serving.delete(old);
          await afterMore(2);
          await old.kill('SIGTERM');
        }
      }

      const [first, second] = [newKey(), newKey()];
      await afterMore(50);
      await deploy({ ENCRYPTION_KEY_PREVIOUS: first });
      await deploy({ ENCRYPTION_KEY: first });
      expect(await project.run(['encrypt'], { ENCRYPTION_KEY: first })).toMatchObject({ code: 0 });
      await deploy({ ENCRYPTION_KEY: first, ENCRYPTION_KEY_PREVIOUS: second });
      const rotated = { ENCRYPTION_KEY: second, ENCRYPTION_KEY_PREVIOUS: first };
      await deploy(rotated);
      expect(await project.run(['encrypt'], rotated)).toMatchObject({ code: 0 });
      await deploy({ ENCRYPTION_KEY: second });
      sending = false;
      await sender;
      await eventually(async () => (await project.sql('select from webhook_inbox.jobs')).length === 0, 60_000);

      expect([...statuses]).toEqual([200]);
      expect((await keysWritten(project)).sort()).toEqual(sent.sort());
      expect(await project.sql('select from webhook_inbox.held union all select from webhook_inbox.attempts')).toEqual(
        [],
      );
      expect(services.flatMap(errorsOf)).toEqual([]);
      expect((await replicas[0].api('/erase', { containing: MARKER, dryRun: true })).body.count).toBeGreaterThan(0);
      const dump = execFileSync(postgresProgram('pg_dump'), [project.env.DATABASE_URL], {
        maxBuffer: 2 ** 28,
      }).toString();
      expect([MARKER, Buffer.from(MARKER).toString('hex'), sent[0]].map((text) => dump.includes(text))).toEqual([
        false,
        false,
        true,
      ]);
      await expect(serveReleased('0.2.0', project)).rejects.toThrow('this build of webhook-inbox is older');
    },
  );

  const kinds = ON_POSTGRES ? ['Postgres', 'an embedded folder'] : ['an embedded folder'];
  test.each(Object.keys(RELEASES).flatMap((version) => kinds.map((kind) => [version, kind])))(
    'all that %s stored in %s opens whole',
    async (version, kind) => {
      const DATABASE_URL = kind === 'Postgres' ? (await emptyStorage()).databaseUrl : undefined;
      const say = (name, more = '') => `log.info({ key: event.dedupeKey, idempotencyKey, ${more} }, '${name}')`;
      const files = {
        'handlers/pay.ts': `export default { on: 'talonic:run.completed', maxAttempts: 1,
          handle(event, { log, idempotencyKey }) {
            ${say('paid')};
            if (event.payload.data.odd && !process.env.FIXED) throw new Error('a bug');
          } };`,
        'handlers/track.ts': `export default { on: 'portal:*', serialKey: (event) => event.payload._id,
          retryDelayMs: () => 500, maxAttempts: 1000,
          handle(event, { log, idempotencyKey }) {
            if (event.dedupeKey === 'first' && !process.env.FIXED) throw new Error('not yet');
            if (event.payload._id === 'ordered') ${say('tracked')};
          } };`,
        'handlers/paused.ts': writingHandler({ after: `log.info({ key: event.dedupeKey }, 'resumed')` }).replace(
          `'*'`,
          `'talonic:*'`,
        ),
        'handlers/whole.ts': `export default { on: 'inbox:group.complete',
          async handle(event, { log, idempotencyKey, parts }) {
            const keys = [];
            for await (const { dedupeKey } of parts()) keys.push(dedupeKey);
            ${say('whole', 'keys')};
          } };`,
      };
      const project = await makeProject(files, { DATABASE_URL, DATA_DIR: tempFolder() });
      const run = (delivery_id, data) => talonicBody('run.completed', { records: [], ...data }, { delivery_id });
      const bodies = {
        done: run('done', { text: 'é\u0000' }),
        dead: run('dead', { odd: true }),
        erased: run('erased', { customer: 'cust_42' }),
        conflict: run('done', { text: 'other' }),
        invalid: run('invalid', { records: 'another shape' }),
      };
      const deliverAll = async (service) => {
        const answers = {};
        for (const [name, body] of Object.entries(bodies))
          answers[name] = (await post(service.url, 'talonic', body)).body.status;
        return answers;
      };
      const keysIn = (service, message) => logged(service, message).map(({ key }) => key);
      const listings = async ({ api }) => ({
        events: (await api.items('/events?source=talonic')).map(({ id, type, dedupeKey }) => ({ id, type, dedupeKey })),
        held: (await api.items('/held')).map(({ id, reason }) => ({ id, reason })),
        dead: (await api.items('/jobs?state=dead')).map(({ eventId, handler, error }) => ({ eventId, handler, error })),
        done: (await api.items('/jobs?state=done&handler=pay')).map(({ eventId }) => eventId),
      });

      const old = await serveReleased(version, project);
      await old.api('/handlers/paused/pause', {});
      const firstAnswers = await deliverAll(old);
      for (const eventId of ['first', 'second', 'third']) await old.send({ _id: 'ordered', eventId });
      for (const fields of [part('whole', 0, 1), part('half', 0, 3), part('half', 2, 3)]) await old.send(fields);
      await eventually(async () => (await listings(old)).done.length === 2 && logged(old, 'whole').length === 1);
      await eventually(async () => (await listings(old)).dead.length === 1);
      // The event has a paused job. 0.1.0 erased such an event without being forced.
      const erasure = { containing: 'cust_42', force: version === '0.1.0' ? undefined : true };
      expect((await old.api('/erase', erasure)).body.count).toBe(1);
      const stored = await listings(old);
      expect(stored.held.map(({ reason }) => reason)).toEqual(['invalid', 'conflict']);
      await old.kill('SIGTERM');

      const current = await project.serve({ FIXED: '1' });
      expect(await listings(current)).toEqual(stored);
      expect(await deliverAll(current)).toEqual({
        ...firstAnswers,
        done: 'duplicate',
        dead: 'duplicate',
        erased: 'duplicate',
      });
      expect(await listings(current)).toEqual(stored);
      const idOf = (key) => stored.events.find(({ dedupeKey }) => dedupeKey === key).id;
      expect((await project.run(['show', idOf('done'), '--raw'], { ADMIN_URL: current.adminUrl })).stdout).toBe(
        bodies.done,
      );
      expect((await current.api(`/events/${idOf('erased')}/body`)).status).toBeGreaterThanOrEqual(400);

      await current.send({ _id: 'ordered', eventId: 'fourth' });
      await eventually(() => keysIn(current, 'tracked').length === 4);
      expect(keysIn(current, 'tracked')).toEqual(['first', 'second', 'third', 'fourth']);

      expect((await current.send(part('whole', 0, 1))).body.status).toBe('duplicate');
      await current.send(part('half', 1, 3));
      await eventually(() => logged(current, 'whole').length > 0);
      expect(logged(current, 'whole').map(({ keys }) => keys)).toEqual([['half-0', 'half-1', 'half-2']]);

      await current.api('/replay', {});
      await current.api('/replay', { state: 'done', handler: 'pay' });
      await eventually(() => new Set(keysIn(current, 'paid')).size === 2);
      const idempotencyKeys = (service) =>
        Object.fromEntries(logged(service, 'paid').map((line) => [line.key, line.idempotencyKey]));
      const { erased, ...replayable } = idempotencyKeys(old);
      expect(idempotencyKeys(current)).toEqual(replayable);

      expect(keysIn(current, 'resumed')).toEqual([]);
      await current.api('/handlers/paused/resume', {});
      await eventually(() => keysIn(current, 'resumed').length === 2);
      expect(keysIn(current, 'resumed').sort()).toEqual(['dead', 'done']);

      const conflict = stored.held.find(({ reason }) => reason === 'conflict');
      expect((await current.api(`/held/${conflict.id}/release`, {})).body.status).toBe('accepted');
      expect(errorsOf(current)).toEqual([]);
    },
  );

  test.runIf(ON_POSTGRES)('the timers, emitted events, cancelled jobs and audit of 0.2.0 open whole', async () => {
    const project = await makeEmptyProject({
      'handlers/set.ts': `export default { on: 'portal:*', handle(event, { emit }) {
        for (const key of ['waits', 'cancelled']) emit('app:remind', { key }, { key, delayMs: 3_600_000 });
      } };`,
      'handlers/remind.ts': writingHandler().replace(`'*'`, `'app:remind'`),
    });
    const old = await serveReleased('0.2.0', project);
    await old.send({ eventId: 'loan', _id: 'doc_7' });
    await eventually(async () => (await old.api.items('/jobs?state=scheduled')).length === 2);
    await old.api('/cancel', { state: 'scheduled', containing: '"cancelled"', reason: 'ticket 7' });
    const read = async ({ api }) => ({
      jobs: await api.items('/jobs'),
      events: await api.items('/events'),
      audit: await api.items('/audit'),
    });
    const stored = await read(old);
    await old.kill('SIGTERM');

    const current = await project.serve();
    expect(await read(current)).toMatchObject(stored);
    expect((await current.api('/find?text=doc_7')).body.items).toHaveLength(4);
    await current.api('/replay', { state: 'done', handler: 'set' });
    await current.api('/retry', { state: 'scheduled' });
    await eventually(async () => (await project.sql('select from webhook_inbox.jobs')).length === 0);
    expect(await keysWritten(project)).toEqual(['remind:waits']);
  });
});
