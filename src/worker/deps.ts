import type { Database } from '../store/db/database.js';
import type { Logger } from '../telemetry/log.js';
import type { Completer } from './execute/completer.js';
import type { Connections } from './execute/connections.js';
import type { EmitWriter } from './execute/emit-writer.js';
import type { UnansweredClaims } from './recovery/unanswered-claims.js';

/** What the handlers of one process share. */
export interface WorkerDeps {
  database: Database;
  connections: Connections;
  completer: Completer;
  emitWriter: EmitWriter;
  unanswered: UnansweredClaims;
  /** Only the test inbox moves this clock. */
  clock: { aheadMs: number };
  log: Logger;
  /** Whether the log may show error messages, which can quote a payload. */
  logsMessages: boolean;
  /** Whether each call fills `runningCall`. */
  tracksCalls: boolean;
  leaseSeconds: number;
  maxBodyBytes: number;
}
