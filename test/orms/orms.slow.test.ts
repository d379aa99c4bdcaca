import { createRequire } from 'node:module';
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { createTestInbox } from 'webhook-inbox/testing';
import { ROOT } from '../support/child.js';
import { startInbox } from '../support/inbox.js';
import { launchForTest } from '../support/project.js';
import { ON_POSTGRES } from '../support/storage.js';
import { sleep } from '../support/wait.js';
import { CREATE_TABLE, generateProject, INSTALLED, LIBRARIES, PROJECT } from './libraries.js';

const EXAMPLES = ['drizzle', 'kysely', 'prisma', 'knex'];

let inbox;
let work;

beforeEach(({ skip }) => skip(!INSTALLED, 'The ORMs are not installed. Run: npm ci --prefix test/orms'));

beforeAll(async () => {
  if (!INSTALLED) return;
  // A library that made a connection of its own would find no server.
  vi.stubEnv('PGHOST', `${PROJECT}no-server`);
  generateProject();
  const handlers = {
    own: { on: 'app:run', maxAttempts: 2, retryDelayMs: () => 0, handle: (_event, context) => work(context) },
  };
  for (const name of EXAMPLES) {
    const { default: example } = await import(`${PROJECT}handlers/with-${name}.ts`);
    handlers[name] = { ...example, on: `app:${name}` };
  }
  const databaseUrl = process.env.TEST_DATABASE_URL;
  inbox = await createTestInbox({ handlers, databaseUrl, prepare: (db) => db.query(CREATE_TABLE) });
});
afterAll(() => inbox?.stop());
afterAll(() => void vi.unstubAllEnvs());

/** Takes the rows out, so that the next test starts with none. */
const takeRows = async (column = 'id') =>
  (await inbox.db.query(`delete from invoices returning ${column} as value`)).rows.map(({ value }) => value).sort();

async function runJob(handle) {
  work = handle;
  await inbox.emit('app:run', {});
  const { state, attempts, message } = (await inbox.drain()).at(-1);
  return { state, attempts, ...(state !== 'done' && { message }), rows: await takeRows() };
}

test("the manual's examples pass the type check", async () => {
  const tsc = launchForTest(`${ROOT}node_modules/.bin/tsc`, [], { cwd: PROJECT });
  expect(await tsc.exited).toMatchObject({ code: 0, stdout: '' });
});

test.each(EXAMPLES)("the manual's example for %s saves a run, and a replay adds nothing", async (name) => {
  await inbox.emit(`app:${name}`, { data: { records: [{ filename: 'a.pdf' }, { filename: 'b.pdf' }] } });
  await inbox.drain();
  expect(await inbox.replay({ state: 'done', handler: name })).toBe(1);
  expect((await inbox.drain()).at(-1)).toMatchObject({ handler: name, state: 'done' });
  expect(await takeRows('file')).toEqual(['a.pdf', 'b.pdf']);
});

test.runIf(ON_POSTGRES).each(EXAMPLES)(
  "the manual's emit with %s commits and rolls back with the app's write",
  async (name) => {
    const { storage, sql } = await startInbox();
    await sql(`${CREATE_TABLE} insert into invoices values ('taken')`);
    const { Pool } = createRequire(`${PROJECT}app/`)('pg');
    const pool = new Pool({ connectionString: storage.databaseUrl }).on('error', () => {});
    onTestFinished(() => pool.end());
    const orm = name === 'drizzle' ? pool : (await LIBRARIES[name]()).open(pool);
    const { addInvoice } = await import(`${PROJECT}app/with-${name}.ts`);
    const app = createInbox({ ...storage, role: 'worker' });

    await addInvoice(orm, app, 'new é');
    await expect(addInvoice(orm, app, 'taken')).rejects.toThrow();
    expect(await sql(`select convert_from(body, 'UTF8') as body from webhook_inbox.events`)).toEqual([
      { body: '{"id":"new é"}' },
    ]);
  },
);

describe.each(Object.keys(LIBRARIES))('%s', (name) => {
  let open;
  let insert;
  let transaction;
  beforeAll(async () => {
    if (INSTALLED) ({ open, insert, transaction } = await LIBRARIES[name]());
  });

  test('its writes and its transactions commit with the job, and ctx.db sees them before', async () => {
    const result = await runJob(async ({ pg, db }) => {
      const orm = open(pg);
      await insert(orm, 'plain');
      await transaction(orm, (tx) => insert(tx, 'inside'));
      await db.query(`insert into invoices select 'saw ' || count(*) from invoices`);
    });
    expect(result).toEqual({ state: 'done', attempts: 1, rows: ['inside', 'plain', 'saw 2'] });
  });

  test('its rollback, after a throw or a failed query, undoes only its own writes', async () => {
    const result = await runJob(async ({ pg }) => {
      const orm = open(pg);
      await insert(orm, 'before');
      for (const fail of [() => Promise.reject(new Error('No.')), (tx) => insert(tx, 'before')])
        await expect(transaction(orm, (tx) => insert(tx, 'undone').then(() => fail(tx)))).rejects.toThrow();
      await insert(orm, 'after');
    });
    expect(result).toEqual({ state: 'done', attempts: 1, rows: ['after', 'before'] });
  });

  test("of two transactions and a plain write at once, the one that rolls back leaves the others' writes", async () => {
    const result = await runJob(async ({ pg }) => {
      const orm = open(pg);
      const twice = (id, end) =>
        transaction(orm, async (tx) => {
          await insert(tx, `${id} 1`);
          await sleep(50);
          await insert(tx, `${id} 2`);
          await end?.();
        });
      const failing = twice('undone', () => Promise.reject(new Error('No.')));
      await Promise.all([failing.catch(() => {}), twice('kept'), sleep(20).then(() => insert(orm, 'plain'))]);
    });
    expect(result).toEqual({ state: 'done', attempts: 1, rows: ['kept 1', 'kept 2', 'plain'] });
  });

  test('a failed attempt leaves nothing, not even what its transaction committed', async () => {
    const result = await runJob(async ({ pg, attempt }) => {
      const orm = open(pg);
      await transaction(orm, (tx) => insert(tx, `inside ${attempt}`));
      await insert(orm, `plain ${attempt}`);
      if (attempt === 1) throw new Error('Not yet.');
    });
    expect(result).toEqual({ state: 'done', attempts: 2, rows: ['inside 2', 'plain 2'] });
  });

  test('a failed query outside a transaction fails the attempt, though it is caught', async () => {
    const result = await runJob(async ({ pg }) => {
      const orm = open(pg);
      await insert(orm, 'same');
      await insert(orm, 'same').catch(() => {});
    });
    expect(result).toEqual({ state: 'dead', attempts: 2, message: expect.stringContaining('duplicate key'), rows: [] });
  });

  test("an instance that is kept after its job is refused, and cannot write into the next job's transaction", async () => {
    let kept;
    await runJob(({ pg }) => {
      kept = open(pg);
      return insert(kept, 'first');
    });
    const result = await runJob(async ({ db }) => {
      await db.query(`insert into invoices values ('second')`);
      await expect(insert(kept, 'late')).rejects.toThrow();
      await expect(transaction(kept, (tx) => insert(tx, 'later'))).rejects.toThrow();
    });
    expect(result).toEqual({ state: 'done', attempts: 1, rows: ['second'] });
  });
});
