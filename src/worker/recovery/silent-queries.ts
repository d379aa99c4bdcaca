import { performance } from 'node:perf_hooks';
import type { Sql } from '../../store/db/database.js';
import { withoutRunningQuery } from '../../store/jobs/transaction.js';
import type { Job } from '../job.js';

const PATIENCE_MS = 10_000;

/**
 * A handler's query may take any time, so no timeout can tell that its connection has gone silent. This asks the server,
 * on another connection, whether it is still working on the queries that have long had no answer.
 */
export async function cutOffSilentQueries(leased: Job[], sql: Sql): Promise<void> {
  const sentBefore = performance.now() - PATIENCE_MS;
  // A batch's transaction is named after its first job.
  const isWaiting = (job: Job) => job.attempt?.jobs[0] === job && (job.attempt.querySentAt ?? Infinity) < sentBefore;
  const waiting = leased.filter(isWaiting);
  if (waiting.length === 0) return;
  for (const job of (await withoutRunningQuery(sql, waiting)).filter(isWaiting)) job.attempt?.cutOff();
}
