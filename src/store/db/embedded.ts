import { closeSync, existsSync, mkdirSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Duplex } from 'node:stream';
// Not the global one, which a test's fake timers replace.
import { setImmediate } from 'node:timers';
import type { PGlite } from '@electric-sql/pglite';
import pg from 'pg';
import { createMutex } from '../../runtime/async.js';
import { UserError } from '../../runtime/user-error.js';
import { Keyring } from '../encryption/keyring.js';
import { InboxClient } from './client.js';
import type { Database } from './database.js';
import { loadFileLock, startEngine } from './embedded-packages.js';

const TERMINATE = 'X'.charCodeAt(0);

/**
 * Lets pg talk to PGlite as to a server, so that our SQL and the handlers' meet one driver in both modes.
 * PGlite has a single session: a pool of one connection takes turns on it.
 */
class Session {
  readonly #mutex = createMutex();

  constructor(readonly engine: PGlite) {}

  socket(): Duplex {
    const socket: Duplex = new Duplex({
      read() {},
      writev: (chunks, written) => {
        const message = Buffer.concat(chunks.map(({ chunk }) => chunk));
        written();
        if (message[0] === TERMINATE) return void socket.destroy();
        this.#mutex(async () => {
          const answer = Buffer.from(await this.engine.execProtocolRaw(message));
          // As with a real socket, timers and requests get their turn between two queries.
          setImmediate(() => socket.push(answer));
        }).catch((error) => socket.destroy(error));
      },
      destroy: (error, destroyed) => {
        // PGlite's session outlives the connection, so it is reset as a server's session would be.
        this.#mutex(() => this.engine.exec('rollback').then(() => this.engine.exec('discard all'))).catch(() => {});
        destroyed(error);
      },
    });
    const connect = () => process.nextTick(() => socket.emit('connect'));
    return Object.assign(socket, { connect, setNoDelay() {}, ref() {}, unref() {} });
  }

  async close(): Promise<void> {
    await this.#mutex(() => this.engine.close());
  }
}

/** The operating system holds the lock, so it ends with the process, however that ends. */
async function lockFolder(folder: string): Promise<number> {
  const tryLock = await loadFileLock();
  const file = openSync(join(folder, 'lock'), 'a');
  if (tryLock(file)) return file;
  closeSync(file);
  throw new UserError(
    `Another process is using the embedded database in ${resolve(folder)}.\n` +
      'Stop it, or set another DATA_DIR. To run several processes, set DATABASE_URL.',
  );
}

async function openFolder(path: string): Promise<PGlite> {
  if (!existsSync(path)) {
    // The database is made under another name, because a first start that is killed would leave half a database.
    const draft = `${path}.new`;
    rmSync(draft, { recursive: true, force: true });
    await (await startEngine(draft)).close();
    renameSync(draft, path);
  }
  return startEngine(path);
}

/** The folder ignores itself in git, because it holds payloads and keys and may lie in the user's repository. */
export function makeDataFolder(folder: string): void {
  if (mkdirSync(folder, { recursive: true, mode: 0o700 })) writeFileSync(join(folder, '.gitignore'), '*\n');
}

/** Without a folder, the database lives in memory. */
export async function openEmbedded(folder?: string, keyring = new Keyring()): Promise<Database> {
  if (folder) makeDataFolder(folder);
  const lock = folder ? await lockFolder(folder) : undefined;
  const session = new Session(await (folder ? openFolder(resolve(folder, 'postgres')) : startEngine()));
  const connection = new pg.Pool({
    Client: InboxClient,
    stream: () => session.socket(),
    user: 'postgres',
    database: 'postgres',
    ssl: false,
    max: 1,
    idleTimeoutMillis: 0,
  }).on('error', () => {});
  const pool = Object.assign(connection, { keyring });
  return {
    embedded: true,
    intake: pool,
    leases: pool,
    queue: pool,
    admin: pool,
    handlers: pool,
    async close() {
      await pool.end();
      await session.close();
      if (lock !== undefined) closeSync(lock);
    },
  };
}
