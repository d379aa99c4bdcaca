import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { CUT } from '../db/fold.js';
import { fromStored, toStored } from '../db/text.js';

const MAX_NAMES = 20;

/** A place where an event or a held delivery names something. */
export interface Mention {
  id: string;
  /** As it was sent. */
  text: string;
  /** All names that the delivery gives the same document, `text` included. Empty if several documents share `text`. */
  names: string[];
  /** What the delivery's documents share, such as their run. */
  shared: string[];
}

const namesIn = (id: string, document: string) =>
  `array(select coalesce(sent, folded) from webhook_inbox.refs where id = ${id} and document = ${document}
     and not starts_with(folded, '${CUT}') limit ${MAX_NAMES})`;

const toMention = ({ id, text, names, shared }: Mention): Mention => ({
  id,
  text: fromStored(text),
  names: names.map(fromStored),
  shared: shared.map(fromStored),
});

/** The newest `each` mentions of each of these folded names, and at most `limit` in all. */
export async function readMentions(sql: Sql, folded: string[], each: number, limit: number): Promise<Mention[]> {
  if (folded.length === 0) return [];
  const { rows } = await sql.query<Mention>(
    `select r.id, coalesce(r.sent, r.folded) as text, ${namesIn('r.id', 'nullif(r.document, 0)')} as names,
       ${namesIn('r.id', '0')} as shared
     from ${fn.newest_refs}($1, $2, $3) r`,
    [folded.map(toStored), each, limit],
  );
  return rows.map(toMention);
}

/** What these deliveries name. A delivery about several documents gives only the ids that those documents share. */
export async function readOwnMentions(sql: Sql, ids: string[]): Promise<Mention[]> {
  const isAlone = '(select true from webhook_inbox.refs where id = wanted.id and document = 2 limit 1) is null';
  const { rows } = await sql.query<Mention>(
    `select id, '' as text, case when ${isAlone} then ${namesIn('wanted.id', '1')} else '{}' end as names,
       ${namesIn('wanted.id', '0')} as shared
     from unnest($1::bigint[]) as wanted (id)`,
    [ids],
  );
  return rows.map(toMention);
}
