import pg from 'pg';
import { describeError, placeOf } from '../../telemetry/describe-error.js';

/**
 * An error from Postgres is made while its socket is read, so its stack has none of the handler's code. This gives the
 * error the stack of the code that awaits `answer`. An error that a later query throws again keeps its first place.
 */
export function withCallersStack<Result>(answer: Promise<Result>): Promise<Result> {
  const traced: Promise<Result> = answer.catch((error) => {
    if (error instanceof pg.DatabaseError && !placeOf(describeError(error))) Error.captureStackTrace(error);
    // A query that nobody awaits fails its job, and must not end the process too. V8 finds the awaiting code only if
    // that is the promise's one listener, so this listener is added last.
    traced.catch(() => {});
    throw error;
  });
  return traced;
}
