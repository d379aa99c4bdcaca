import { execFileSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { blocksOf, examplesOf, textOf } from '../docs/pages.js';
import { ROOT } from '../support/child.js';
import { writeFiles } from '../support/storage.js';

const HERE = fileURLToPath(new URL('.', import.meta.url));
const PAGE = textOf('docs/guides/orms.md');

export const INSTALLED = existsSync(`${HERE}node_modules/prisma`);
export const PROJECT = `${HERE}generated/`;
export const [CREATE_TABLE] = blocksOf(PAGE, 'sql');

/** Makes the manual's examples a project, with the client that Prisma generates for it. */
export function generateProject() {
  rmSync(PROJECT, { recursive: true, force: true });
  writeFiles(PROJECT, {
    ...examplesOf('docs/guides/orms.md'),
    'prisma/schema.prisma': blocksOf(PAGE, 'prisma')[0],
    'tsconfig.json': JSON.stringify({
      extends: `${ROOT}templates/tsconfig-template.json`,
      compilerOptions: { paths: { 'webhook-inbox': [`${ROOT}dist/index.d.ts`] } },
      include: ['handlers', 'app'],
    }),
  });
  execFileSync(process.execPath, [`${HERE}node_modules/prisma/build/index.js`, 'generate'], {
    cwd: PROJECT,
    // Any file will do for the engine, which generating does not run. Without these Prisma would use the network.
    env: { ...process.env, CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: process.execPath },
  });
}

// A name in a variable keeps vitest from resolving it while the libraries are not installed.
const load = (name) => import(name);

/** Each library behind one shape: `open(pg)` gives its instance, and the other two take that or a transaction of it. */
export const LIBRARIES = {
  async drizzle() {
    const [{ drizzle }, { pgTable, text }] = await Promise.all(
      ['drizzle-orm/node-postgres', 'drizzle-orm/pg-core'].map(load),
    );
    const invoices = pgTable('invoices', { id: text() });
    return {
      open: (pg) => drizzle(pg),
      insert: async (db, id) => db.insert(invoices).values({ id }),
      transaction: (db, work) => db.transaction(work),
    };
  },
  async kysely() {
    const { Kysely, PostgresDialect } = await load('kysely');
    return {
      open: (pool) => new Kysely({ dialect: new PostgresDialect({ pool }) }),
      insert: (db, id) => db.insertInto('invoices').values({ id }).execute(),
      transaction: (db, work) => db.transaction().execute(work),
    };
  },
  async prisma() {
    const [{ PrismaPg }, { PrismaClient }] = await Promise.all(
      ['@prisma/adapter-pg', `${PROJECT}prisma-client/client.ts`].map(load),
    );
    return {
      open: (pg) => new PrismaClient({ adapter: new PrismaPg(pg) }),
      insert: async (db, id) => db.invoice.create({ data: { id } }),
      transaction: (db, work) => db.$transaction(work, { maxWait: 30_000, timeout: 30_000 }),
    };
  },
  // The libraries here have a copy of pg of their own. In an app that has only one, Prisma takes another path.
  async 'prisma on one copy of pg'() {
    const [prisma, { default: theirs }] = await Promise.all([LIBRARIES.prisma(), load('pg')]);
    function open(pg) {
      const { Pool } = theirs;
      theirs.Pool = Object.getPrototypeOf(pg.constructor);
      try {
        return prisma.open(pg);
      } finally {
        theirs.Pool = Pool;
      }
    }
    return { ...prisma, open };
  },
  async knex() {
    const { default: knex } = await load('knex');
    return {
      open: (connectionPool) => knex({ client: 'pg', connectionPool }),
      insert: async (db, id) => db('invoices').insert({ id }),
      transaction: (db, work) => db.transaction(work),
    };
  },
};
