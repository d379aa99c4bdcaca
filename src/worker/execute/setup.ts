import type { CheckedHandler } from '../../handlers/check.js';
import type { Db } from '../../handlers/define.js';
import { identify } from '../../handlers/identity.js';
import { UserError } from '../../runtime/user-error.js';
import { type Database, exclusively } from '../../store/db/database.js';
import { readStoredHandlers } from '../../store/jobs/subscriptions.js';
import { resetSession } from '../../store/jobs/transaction.js';
import { describeError, summaryOf } from '../../telemetry/describe-error.js';
import type { Logger } from '../../telemetry/log.js';
import { toQuery } from './job-pool.js';

export async function runSetups(handlers: CheckedHandler[], database: Database, log: Logger): Promise<void> {
  for (const { id, name, code } of identify(handlers, await readStoredHandlers(database.queue))) {
    if (!code.setup) continue;
    let ended = false;
    try {
      await exclusively(database.handlers, 'setup', async (sql) => {
        // Kept for later, this db would write into whichever job's transaction has the connection by then.
        const query = async (text: string, values?: unknown[]) => {
          if (ended)
            throw new Error("The db of setup() works only until it returns. Use the db of handle()'s context.");
          return sql.query(toQuery(text, values));
        };
        await code.setup?.({ db: { query } as Db, handler: id, log: log.child({ handler: name }) });
        ended = true;
        await resetSession(sql);
      });
    } catch (error) {
      const report = describeError(error);
      throw new UserError(`The setup of the handler "${name}" failed with ${summaryOf(report)}: ${report.message}`);
    }
  }
}
