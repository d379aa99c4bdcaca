// The packages behind the embedded database. They read files of their own, so they cannot be bundled, and production
// images leave them out. A name in a variable keeps a bundler from following the import.
import type { PGlite } from '@electric-sql/pglite';
import { UserError } from '../../runtime/user-error.js';

const PGLITE = '@electric-sql/pglite';
// PGlite takes extensions only as it starts. These are then there for `create extension`.
const EXTENSIONS = [
  'btree_gin',
  'btree_gist',
  'citext',
  'cube',
  'earthdistance',
  'fuzzystrmatch',
  'hstore',
  'intarray',
  'ltree',
  'moddatetime',
  'pg_trgm',
  'pgcrypto',
  'tablefunc',
  'unaccent',
  'uuid_ossp',
];

async function load(name: string) {
  try {
    return await import(/* @vite-ignore */ /* webpackIgnore: true */ name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw error;
    throw new UserError(
      `The embedded database needs ${name}, which a bundle or a production image does not have.\n` +
        'Set DATABASE_URL (databaseUrl in createInbox) to a Postgres server.',
    );
  }
}

/** Without a folder, the database lives in memory. */
export async function startEngine(folder?: string): Promise<PGlite> {
  const engine: typeof PGlite = (await load(PGLITE)).PGlite;
  const extensions = Object.assign(
    {},
    ...(await Promise.all(EXTENSIONS.map((name) => load(`${PGLITE}/contrib/${name}`)))),
  );
  return engine.create({ dataDir: folder, extensions });
}

export async function loadFileLock(): Promise<(file: number) => boolean> {
  return (await load('fs-native-extensions')).tryLock;
}
