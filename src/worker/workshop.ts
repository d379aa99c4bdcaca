import type { Logger } from '../log.js';
import type { Database } from '../store/database.js';
import type { Connections } from './connections.js';
import type { Ledger } from './ledger.js';

/** What the handlers of one process share. */
export interface Workshop {
  database: Database;
  connections: Connections;
  ledger: Ledger;
  log: Logger;
  leaseSeconds: number;
}
