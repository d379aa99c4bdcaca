import { describeError, errorForLog } from '../telemetry/describe-error.js';
import type { Logger } from '../telemetry/log.js';
import { runningCall } from '../worker/running-call.js';

/** Node's own report would print the message, which can quote a payload. Under `--watch`, a line also names its job. */
export function reportStrayErrors(log: Logger, logsMessages: boolean): void {
  const line = (error: unknown) => ({
    ...runningCall.getStore(),
    error: errorForLog(describeError(error), log, logsMessages),
  });
  process.on('unhandledRejection', (error) => log.error(line(error), 'a promise was left rejected'));
  process.on('uncaughtException', (error) => {
    log.fatal(line(error), 'uncaught exception');
    process.exit(1);
  });
}
