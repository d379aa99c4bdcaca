import { performance } from 'node:perf_hooks';
import type { Pool } from '../store/db/database.js';
import { compactJobs, measureJobsTable, vacuumJobs } from '../store/jobs/vacuum.js';

// Autovacuum comes by once a minute at best, and until then the rows of finished jobs pile up.
const CHANGES_PER_VACUUM = 100_000;
const BYTES_PER_ROW = 400;
// Vacuum makes room for new rows, but does not shrink the files. After a backlog or an old snapshot they are far too
// large.
const SPARE_BYTES = 16 * 2 ** 20;
const MAX_ROWS_TO_COMPACT = 20_000;
const QUIET_CHANGES = 1_000;
const QUIET_MS = 10_000;

/** Returns one pass of keeping the table of jobs small. */
export function jobsVacuum(pool: Pool, quietMs = QUIET_MS): () => Promise<void> {
  let vacuumedAt: number | undefined;
  let quiet = { changes: 0, at: performance.now() };
  return async () => {
    const { changes, rows, bytes } = await measureJobsTable(pool);
    vacuumedAt ??= changes;
    // The count starts again when the server does.
    if (Math.abs(changes - vacuumedAt) >= CHANGES_PER_VACUUM) {
      vacuumedAt = changes;
      return vacuumJobs(pool);
    }
    if (performance.now() - quiet.at < quietMs) return;
    const isQuiet = Math.abs(changes - quiet.changes) < QUIET_CHANGES;
    quiet = { changes, at: performance.now() };
    if (isQuiet && rows < MAX_ROWS_TO_COMPACT && bytes > SPARE_BYTES + rows * BYTES_PER_ROW) await compactJobs(pool);
  };
}
