import { type Pool, whenLockIsFree } from '../store/db/database.js';
import { orIfUnreadable } from '../store/encryption/columns.js';
import { REWRITERS, type Rewriter, writeConverted } from '../store/encryption/rewrite.js';
import { withAdminLock } from '../store/jobs/replay.js';

// Shorter than the time that Postgres takes to notice a deadlock. So in a deadlock this step gives way, and not a job.
const LOCK_WAIT_MS = 200;

export interface EncryptReports {
  /** `count` rows of this kind are done so far. */
  onProgress(name: string, count: number): void;
  onWait(): void;
  /** A row is left as it is, for this reason. */
  onUnreadable(reason: string): void;
}

async function rewriteTable(pool: Pool, rewriter: Rewriter, reports: EncryptReports): Promise<number> {
  const { keyring } = pool;
  let count = 0;
  for (let after = '0'; ; ) {
    const { rows } = await pool.query(rewriter.read, [keyring.current?.id, after]);
    if (rows.length === 0) return count;
    after = rows.at(-1).place;
    const values = rows.flatMap((row) =>
      orIfUnreadable(
        () => rewriter.convert(keyring, row),
        ({ message }) => {
          reports.onUnreadable(message);
          return [];
        },
      ),
    );
    // The operators' lock keeps a row from changing its form while an erasure looks for the row by its hash.
    const write = () =>
      withAdminLock(pool, async (sql) => {
        await sql.query(`set local lock_timeout = ${LOCK_WAIT_MS}`);
        await writeConverted(sql, rewriter, values);
      });
    await whenLockIsFree(write, reports.onWait);
    count += values.length;
    reports.onProgress(rewriter.name, count);
  }
}

/**
 * Rewrites every row that is not under the current key, and returns how many rows of each kind that was. Each step
 * commits by itself, and the rows themselves show what is left. So a run that is stopped loses nothing.
 */
export async function encryptStoredRows(pool: Pool, reports: EncryptReports): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  for (const rewriter of REWRITERS) counts.set(rewriter.name, await rewriteTable(pool, rewriter, reports));
  return counts;
}

/** The plain values stay in the tables' files until a vacuum, and samples of them in the planner's statistics. */
export async function dropOldRowVersions(pool: Pool): Promise<void> {
  for (const table of ['events', 'held', 'unverified', 'attempts', 'refs', 'catch_up_ids'])
    await pool.query(`vacuum (analyze, truncate false) webhook_inbox.${table}`);
}
