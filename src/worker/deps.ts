import type { Database } from '../store/db/database.js';
import type { Logger } from '../telemetry/log.js';
import type { Completer } from './execute/completer.js';
import type { Connections } from './execute/connections.js';

/** What the handlers of one process share. */
export interface WorkerDeps {
  database: Database;
  connections: Connections;
  completer: Completer;
  log: Logger;
  leaseSeconds: number;
  maxBodyBytes: number;
  /** Says that events of this source were just stored, so that their handlers need not wait for a poll. */
  wakeFor(source: 'app' | 'inbox'): void;
}
