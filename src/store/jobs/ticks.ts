import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';

/** Returns the stored names of the handlers that cannot have their tick yet. */
export async function makeTicks(sql: Sql, ticks: { handler: string; scheduledAt: Date }[]): Promise<string[]> {
  const { rows } = await sql.query(`select to_json(${fn.make_ticks}($1)) as later`, [JSON.stringify(ticks)]);
  return rows[0].later;
}
