import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { columnsOf, type JobKey, SHOWN_STATE } from '../jobs/states.js';

/** Those of these jobs that wait for a timer. */
export async function readScheduled(sql: Sql, jobs: JobKey[]): Promise<JobKey[]> {
  const { rows } = await sql.query<JobKey>(
    `select wanted.id, wanted.handler from unnest($1::bigint[], $2::text[]) as wanted (id, handler)
     where (select ${SHOWN_STATE} from ${fn.jobs_of}(wanted.id) j where j.handler || '' = wanted.handler limit 1) = 'scheduled'`,
    columnsOf(jobs),
  );
  return rows;
}
