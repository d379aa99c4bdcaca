import { createPacer } from '../../runtime/pacer.js';
import type { Sql } from '../db/database.js';
import { decryptBody } from '../encryption/columns.js';
import type { TextSearch } from './body-text.js';

const PLAIN_READ = { bodies: 1_000, bytes: 8 * 2 ** 20 };
// Every encrypted body is sent to this process, and deliveries wait while the driver parses a read's answer.
const ENCRYPTED_READ = { bodies: 125, bytes: 2 ** 19 };

/** How much one read takes at most. It always takes one body, however large. */
export const readLimitsOf = ({ keyring }: Sql) => (keyring.keys.size > 0 ? ENCRYPTED_READ : PLAIN_READ);

/**
 * Tests the first of these events or held deliveries, and as many more, in order, as one read takes. It throws if a body
 * cannot be decrypted, because that body may hold the text.
 */
export async function testBodies(sql: Sql, ids: string[], search: TextSearch): Promise<boolean[]> {
  // The encoding `escape` writes each byte beyond ASCII as three digits, and a character's first byte then starts with 3.
  // A backslash in a literal would depend on the database's `standard_conforming_strings`. The search for one
  // backslash comes first, because it is several times as fast as the two searches after it.
  const mayMatch = search.isFolded
    ? `(select strpos(text, $2) > 0
          or strpos(text, chr(92)) > 0 and (strpos(text, chr(92) || '3') > 0 or strpos(text, $3) > 0)
        from lower(encode(body, 'escape') collate "C") text)`
    : 'position($2::bytea in body) > 0 or position($3::bytea in body) > 0';
  const marks = search.isFolded ? [search.anchor, '\\u'] : [Buffer.from(search.anchor), Buffer.from('\\u00')];
  // Only bodies that might match leave the database. A held body may be in any encoding, and an encrypted body may hold anything.
  // `|| ''` with `offset 0` decompresses each just once.
  const { rows } = await sql.query<{ body: Buffer | null; encrypted_with: string | null }>(
    `select encrypted_with, case when encrypted_with is not null or not is_event or get_byte(body, 0) not in (ascii('{'), ascii('['))
         or ${mayMatch} then body end as body
     from (
       select n, is_event, encrypted_with, body || ''::bytea as body from (
         select *, sum(size) over (order by n) - size as bytes_before
         from unnest($1::bigint[]) with ordinality as wanted (id, n), lateral (
           select true as is_event, body, encrypted_with, case when body is null then 0 else size end as size
           from webhook_inbox.events where id = wanted.id
           union all
           select false, body, encrypted_with, case when body is null then 0 else size end
           from webhook_inbox.held where id = wanted.id limit 1) stored
       ) sized where bytes_before < $4 order by n offset 0
     ) bodies order by n`,
    [ids, ...marks, readLimitsOf(sql).bytes],
  );
  const matches: boolean[] = [];
  const pause = createPacer();
  for (const { body, encrypted_with } of rows) {
    const id = ids[matches.length] as string;
    matches.push(body !== null && search.matches(decryptBody(sql.keyring, { id, body, encrypted_with })));
    if (body) await pause();
  }
  return matches;
}

/** Those of these events or held deliveries whose body holds the text. */
export async function filterBodies(sql: Sql, ids: string[], search: TextSearch): Promise<Set<string>> {
  const matching = new Set<string>();
  for (let done = 0; done < ids.length; ) {
    const matches = await testBodies(sql, ids.slice(done, done + readLimitsOf(sql).bodies), search);
    if (matches.length === 0) break;
    for (const [index, matched] of matches.entries()) if (matched) matching.add(ids[done + index] as string);
    done += matches.length;
  }
  return matching;
}
