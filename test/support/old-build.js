import { MIGRATIONS } from '../../src/generated/sql.ts';
import { query } from './postgres.js';

/** Gives an empty database the schema of the first release. */
export async function installOldSchema(url) {
  await query(
    url,
    `create schema webhook_inbox;
     create table webhook_inbox.migrations (version int primary key, applied_at timestamptz not null default now());
     insert into webhook_inbox.migrations values (1), (2), (3);
     ${Object.values(MIGRATIONS).slice(0, 3).join(';\n')}`,
  );
}

/** Stores `{ source, body, type, key, parts }` as the first release does, through its own function. Without a key it is held. */
export function acceptAsOldBuild(url, deliveries) {
  let start = 1;
  const rows = deliveries.map(({ body, ...row }, index) => {
    const size = Buffer.byteLength(body);
    start += size;
    return { ...row, n: index + 1, start: start - size, size, issues: row.key ? undefined : '[]' };
  });
  const bodies = Buffer.from(deliveries.map(({ body }) => body).join(''));
  return query(url, `select webhook_inbox.accept($1, $2, '[]', 0)`, [JSON.stringify(rows), bodies]);
}
