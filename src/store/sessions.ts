import type { Sql } from './db/database.js';

/** The same on every replica, and different for every inbox. */
export async function readDashboardSecret(sql: Sql): Promise<string> {
  const { rows } = await sql.query(
    `insert into webhook_inbox.dashboard_secret default values
     on conflict (only_row) do update set only_row = true returning secret`,
  );
  return rows[0].secret;
}

export async function addSession(sql: Sql, id: string, seconds: number): Promise<void> {
  await sql.query(
    `with expired as (delete from webhook_inbox.dashboard_sessions where expires_at < now())
     insert into webhook_inbox.dashboard_sessions values ($1, now() + make_interval(secs => $2))`,
    [id, seconds],
  );
}

/** The one of these that is a live session. */
export async function findSession(sql: Sql, ids: string[]): Promise<string | undefined> {
  const { rows } = await sql.query(
    'select id from webhook_inbox.dashboard_sessions where id = any ($1) and expires_at > now()',
    [ids],
  );
  return rows[0]?.id;
}

export async function deleteSession(sql: Sql, id: string): Promise<void> {
  await sql.query('delete from webhook_inbox.dashboard_sessions where id = $1', [id]);
}
