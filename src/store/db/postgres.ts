import { within } from '../../runtime/async.js';
import type { Keyring } from '../encryption/keyring.js';
import type { Database } from './database.js';
import { HandlerSlots } from './handler-slots.js';
import { ElasticPool, type PoolGroup } from './pool.js';
import type { Route } from './reach.js';
import { checkServer } from './server-facts.js';

// A query to a silent server would wait for ever. These limits are longer than the 5 s that our SQL functions wait for a lock.
const PROMPT_QUERY_MS = 6_000;
const QUEUE_QUERY_MS = 15_000;
const ADMIN_QUERY_MS = 60_000;
const FEWEST_CONNECTIONS = 4;
const WARN_EVERY_MS = 600_000;

/** The most connections that a process takes. It leaves enough connections for the next replica to start. */
export function poolSizeWithin(connectionLimit: number, wanted: number): number {
  return Math.max(FEWEST_CONNECTIONS, Math.min(wanted, connectionLimit - FEWEST_CONNECTIONS));
}

/** Splits `size` connections among the duties. In a small pool, a duty with a share of 0 uses the queue's connections. */
function sharesOf(size: number) {
  if (size >= 12) return { intake: 3, leases: 1, queue: 3, admin: 1, handlers: size - 8 };
  if (size >= 8) return { intake: 2, leases: 1, queue: 2, admin: 0, handlers: size - 5 };
  return { intake: 1, leases: 0, queue: 1, admin: 0, handlers: size - 2 };
}

/**
 * Behind a pooler with `size` server connections: how many the handlers of all replicas may hold together.
 * It is a little more than one process's share, so that some are left for handlers that have no connection yet.
 */
export function handlerSlotsOf(size: number): number {
  const { handlers } = sharesOf(size);
  return handlers + Math.floor((size - handlers) / 4);
}

export async function openPostgres(
  route: Route,
  wanted: number,
  keyring: Keyring,
  warn: (text: string) => void,
): Promise<Database> {
  const { config, facts } = route;
  checkServer(facts);
  let warnAt = 0;
  const group: PoolGroup = {
    pools: [],
    keyring,
    addresses: route.addresses,
    onRefused({ message }) {
      if (performance.now() < warnAt) return;
      warnAt = performance.now() + WARN_EVERY_MS;
      warn(`The database refused a connection (${message}), so this process uses fewer. Lower DATABASE_POOL_SIZE.`);
    },
  };
  const pool = (max: number, query_timeout: number, min: number, lender?: ElasticPool) => {
    const connectionTimeoutMillis = Math.max(config.connectionTimeoutMillis ?? 0, query_timeout / 2);
    return new ElasticPool({ ...config, connectionTimeoutMillis, max, min, query_timeout }, group, lender);
  };
  const size = poolSizeWithin(facts.connectionLimit, wanted);
  const shares = sharesOf(size);
  const queue = pool(shares.queue, QUEUE_QUERY_MS, 1);
  // One connection is opened now and kept while idle, so intake still has it when the server runs out of connections.
  const intake = pool(shares.intake, PROMPT_QUERY_MS, 1, queue);
  await intake.query('').catch(() => {});
  const handlers = new ElasticPool({ ...config, max: shares.handlers }, group);
  return {
    embedded: false,
    intake,
    leases: shares.leases ? pool(shares.leases, PROMPT_QUERY_MS, 1, queue) : queue,
    queue,
    admin: shares.admin ? pool(shares.admin, ADMIN_QUERY_MS, 0, queue) : queue,
    handlers,
    handlerSlots: facts.pooled ? new HandlerSlots(handlers, handlerSlotsOf(size)) : undefined,
    async close() {
      await within(1_000, Promise.all(group.pools.map((each) => each.end())));
    },
  };
}
