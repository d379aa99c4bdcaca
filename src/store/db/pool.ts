import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { Keyring } from '../encryption/keyring.js';
import { codeOf } from './database.js';
import { ServerClient, type ServerConfig } from './server-client.js';
import type { Address } from './url.js';

const RETRY_MS = 200;
const GROW_AFTER_MS = 10_000;
const TOO_MANY_CONNECTIONS = '53300';
// Poolers and pg's own pool have no error code for being full, so their messages are matched.
const FULL =
  /^no more connections allowed|max client(s| connections) reached|^timeout exceeded when trying to connect/i;

/** The server, a pooler or our own pool had no connection to give, so nothing was sent. */
export function isOutOfConnections(error: unknown): boolean {
  return codeOf(error) === TOO_MANY_CONNECTIONS || (error instanceof Error && FULL.test(error.message));
}

/** What the pools of one process share. */
export interface PoolGroup {
  pools: ElasticPool[];
  keyring: Keyring;
  /** The servers in the URL. One of them is the primary. */
  addresses: Address[];
  onRefused(error: Error): void;
}

async function refuseStandby(client: pg.ClientBase): Promise<void> {
  const { rows } = await client.query('show transaction_read_only');
  if (rows[0].transaction_read_only === 'on') throw new Error('The server is read-only.');
}

type Connected = (error: Error | undefined, client: pg.PoolClient | undefined, done: () => void) => void;

/** A pool that shrinks to the connections it has when the server refuses another. `options.max` grows back later. */
export class ElasticPool extends pg.Pool {
  readonly keyring: Keyring;
  readonly #group: PoolGroup;
  readonly #fullSize: number;
  readonly #lender: ElasticPool | undefined;
  readonly #open = new Set<pg.PoolClient>();
  #growth: NodeJS.Timeout | undefined;

  /** While this pool can get no connection at all, it borrows connections from `lender`. */
  constructor(config: ServerConfig, group: PoolGroup, lender?: ElasticPool) {
    super({ ...config, Client: ServerClient, onConnect: group.addresses.length > 1 ? refuseStandby : undefined });
    this.keyring = group.keyring;
    this.#group = group;
    this.#fullSize = this.options.max;
    this.#lender = lender;
    group.pools.push(this);
    this.on('error', () => {});
    this.on('connect', (client) => this.#open.add(client));
    this.on('remove', (client) => this.#open.delete(client));
  }

  override connect(): Promise<pg.PoolClient>;
  override connect(callback: Connected): void;
  override connect(callback?: Connected): Promise<pg.PoolClient> | undefined {
    const connecting = this.#connect(this.#group.addresses.length);
    if (!callback) return connecting;
    connecting.then(
      (client) => callback(undefined, client, client.release),
      (error) => callback(error, undefined, () => {}),
    );
    return undefined;
  }

  /** Tries each address in turn, because after a failover another address is the primary. */
  async #connect(triesLeft: number): Promise<pg.PoolClient> {
    const { host, port } = this.options;
    try {
      return await super.connect().catch((error) => this.#shrinkAndRetry(error));
    } catch (error) {
      if (triesLeft <= 1 || isOutOfConnections(error)) throw error;
      const { addresses } = this.#group;
      const next = addresses[addresses.findIndex((each) => each.host === host && each.port === port) + 1];
      Object.assign(this.options, next ?? addresses[0]);
      return this.#connect(triesLeft - 1);
    }
  }

  async #shrinkAndRetry(first: Error): Promise<pg.PoolClient> {
    const endsAt = performance.now() + (this.options.connectionTimeoutMillis ?? 0);
    const isRefusal = (error: unknown) => error instanceof pg.DatabaseError && isOutOfConnections(error);
    for (let error = first; ; ) {
      if (!isRefusal(error) || performance.now() > endsAt) throw error;
      this.#group.onRefused(error);
      this.#resize(this.#open.size);
      if (this.#open.size === 0) {
        this.#group.pools.reduce((a, b) => (b.#open.size > a.#open.size ? b : a)).#giveOneUp();
        if (this.#lender && this.#lender.#open.size > 0) return this.#lender.connect();
        await sleep(RETRY_MS);
      }
      try {
        return await super.connect();
      } catch (next) {
        error = next as Error;
      }
    }
  }

  /** Closes the next connection that comes free, so another pool can open one. It keeps the last, and closes one at a time. */
  #giveOneUp(): void {
    if (this.#open.size < 2 || this.#open.size > this.options.max) return;
    this.#resize(this.#open.size - 1);
    super.connect().then(
      (client) => client.release(true),
      () => {},
    );
  }

  #resize(size: number): void {
    this.options.max = Math.min(Math.max(1, size), this.#fullSize);
    clearTimeout(this.#growth);
    if (this.options.max === this.#fullSize) return;
    this.#growth = setTimeout(() => this.#resize(this.options.max * 2), GROW_AFTER_MS).unref();
  }
}
