import { clearInterval, setInterval } from 'node:timers';
import type { CheckedHandler } from '../../handlers/check.js';
import type { Db } from '../../handlers/define.js';
import { type IdentifiedHandler, identify } from '../../handlers/identity.js';
import { createMutex } from '../../runtime/async.js';
import { UserError } from '../../runtime/user-error.js';
import { type Database, exclusively, type Sql } from '../../store/db/database.js';
import { readStoredHandlers } from '../../store/jobs/subscriptions.js';
import { resetSession } from '../../store/jobs/transaction.js';
import { describeError, summaryOf } from '../../telemetry/describe-error.js';
import type { Logger } from '../../telemetry/log.js';
import { toQuery } from './job-pool.js';

const PING_MS = 1_000;

async function runSetup({ id, name, code }: IdentifiedHandler, sql: Sql, log: Logger): Promise<void> {
  const inTurn = createMutex();
  let ended = false;
  // If the handler kept this db for later, it would write into whichever job's transaction has the connection by then.
  const query = async (text: string, values?: unknown[]) => {
    if (ended) throw new Error("The db of setup() works only until it returns. Use the db of handle()'s context.");
    return inTurn(() => sql.query(toQuery(text, values)));
  };
  // The server ends a transaction that is silent for a lease, and a setup may wait longer for something else.
  const pings = setInterval(() => query('').catch(() => {}), PING_MS);
  try {
    await code.setup?.({ db: { query } as Db, handler: id, log: log.child({ handler: name }) });
  } finally {
    ended = true;
    clearInterval(pings);
  }
  await inTurn(() => resetSession(sql));
}

export async function runSetups(handlers: CheckedHandler[], database: Database, log: Logger): Promise<void> {
  for (const handler of identify(handlers, await readStoredHandlers(database.queue))) {
    if (!handler.code.setup) continue;
    await exclusively(database.handlers, 'setup', (sql) => runSetup(handler, sql, log)).catch((error) => {
      const report = describeError(error);
      throw new UserError(
        `The setup of the handler "${handler.name}" failed with ${summaryOf(report)}: ${report.message}`,
      );
    });
  }
}
