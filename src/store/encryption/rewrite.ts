// Rewrites stored rows under the current encryption key, while the service runs. Each write first checks that the row is
// still as it was read. So no write can bring back what an erasure has removed meanwhile.
import { hash } from 'node:crypto';
import type { Sql } from '../db/database.js';
import { encryptRefs, type RefRow } from '../events/refs.js';
import { costOf, fromUnverifiedRow, toUnverifiedRow } from '../events/unverified.js';
import { decryptBody, decryptText, encryptText, hasHeaders, isEncrypted, keyOfText } from './columns.js';
import { keyedMark, shortKeyedHash } from './hashes.js';
import { type EncryptionKey, type Keyring, type Purpose, UnreadableError } from './keyring.js';
import { CAN_BE_ENCRYPTED } from './usage.js';

// biome-ignore lint/suspicious/noExplicitAny: each table has rows of its own shape, as pg returns them.
type Row = any;

/** How to rewrite one table. */
export interface Rewriter {
  /** What the rows are, for progress reports. */
  name: string;
  /** SQL: the next rows that are not under the key $1, after the place $2. Each row has its `place`, in rising order. */
  read: string;
  /** The values for `write`. It may throw an `UnreadableError`. */
  convert(keyring: Keyring, row: Row): { body?: Buffer | undefined; [field: string]: unknown }[];
  /** SQL: $1 is the values as JSON, $2 their bodies end to end, and $3 the key's id. */
  write: string;
}

const ROWS_PER_STEP = 500;
const BYTES_PER_STEP = 4 * 2 ** 20;
const HASH_DIGITS = 64;

/** SQL: the next rows of a table with bodies, up to `BYTES_PER_STEP`. */
const nextBodies = (table: string, place: string, columns: string, condition: string) =>
  `select ${place} as place, body, encrypted_with, ${columns} from (
     select *, sum(weight) over (order by ${place}) - weight as bytes_before from (
       select *, case when body is null then 0 else size end as weight from webhook_inbox.${table}
       where ${place} > $2 and ${condition} order by ${place} limit ${ROWS_PER_STEP}) next) sized
   where bytes_before < ${BYTES_PER_STEP} order by ${place}`;

const BODY_IS_OUTDATED = '(encrypted_with is null or body is not null and encrypted_with <> $1)';
const HASHES = `headers::text, encode(body_hash, 'hex') as body_hash, encode(content_hash, 'hex') as content_hash`;
const NEW_BODY = 'case when stored.body is not null then substring($2::bytea from d.start for d.length) end';

const again = (keyring: Keyring, purpose: Purpose, text: string | null, id: string) =>
  text === null ? text : encryptText(keyring, purpose, decryptText(keyring, purpose, text, id));

/** What events and held deliveries have in common. `keyed` converts a hash, unless the row's hashes are keyed already. */
function convertDelivery(keyring: Keyring, row: Row) {
  const { place: id, encrypted_with: was } = row;
  const keyed = (plain: string) => (was === null && plain ? keyring.keyedHash(plain) : plain);
  const body = row.body && (keyring.current as EncryptionKey).encrypt('body', decryptBody(keyring, { ...row, id }));
  const headers = hasHeaders(row.headers) ? again(keyring, 'headers', row.headers, id) : row.headers;
  return { keyed, fields: { id, was, body, headers, contentHash: keyed(row.content_hash) } };
}

const events: Rewriter = {
  name: 'events',
  read: nextBodies(
    'events',
    'id',
    `${HASHES}, erased_for_text`,
    `${BODY_IS_OUTDATED} and ${CAN_BE_ENCRYPTED} and body_hash <> ''`,
  ),
  convert(keyring, row) {
    const { keyed, fields } = convertDelivery(keyring, row);
    const oldMark = row.erased_for_text;
    const mark = oldMark !== null && fields.was === null ? keyedMark(keyring, oldMark) : oldMark;
    return [{ ...fields, bodyHash: keyed(row.body_hash), oldContentHash: row.content_hash, oldMark, mark }];
  },
  // An event's content also has an id in `catch_up_ids`, which is made from the content's hash.
  write: `with rewritten as (
      update webhook_inbox.events stored
      set encrypted_with = $3, body = ${NEW_BODY}, headers = case when stored.headers is not null then d.headers::json end,
        body_hash = decode(d."bodyHash", 'hex'), content_hash = decode(d."contentHash", 'hex'), erased_for_text = d.mark
      from jsonb_to_recordset($1) as d (id bigint, was text, start int, length int, headers text, "bodyHash" text,
        "contentHash" text, "oldContentHash" text, "oldMark" smallint, mark smallint)
      where stored.id = d.id and (stored.encrypted_with, stored.erased_for_text) is not distinct from (d.was, d."oldMark")
      returning webhook_inbox.hash_key('content ' || source || ':' || "oldContentHash") as old_id,
        webhook_inbox.hash_key('content ' || source || ':' || "contentHash") as new_id
    ), removed as (
      delete from webhook_inbox.catch_up_ids using rewritten where hash = old_id and old_id <> new_id
      returning new_id, caught_up, dedupe_key
    )
    insert into webhook_inbox.catch_up_ids (hash, caught_up, dedupe_key) select * from removed order by 1 on conflict do nothing`,
};

const held: Rewriter = {
  name: 'held deliveries',
  read: nextBodies(
    'held',
    'id',
    `${HASHES}, source, issues::text`,
    `(${BODY_IS_OUTDATED} or issues is not null and ${keyOfText('issues::text')} is distinct from $1)`,
  ),
  convert(keyring, row) {
    const { keyed, fields } = convertDelivery(keyring, row);
    const { body_hash: oldHash, headers, issues: oldIssues } = row;
    // 0.1.0 left out the hash of the headers. Once they are encrypted, only that hash can recognise a repeat.
    const lacksHeadersHash = oldHash.length === HASH_DIGITS && headers?.startsWith('{"');
    const whole: string = lacksHeadersHash ? oldHash + hash('sha256', headers) : oldHash;
    // The first hash is that of the body. The second is that of the headers, or of an emit's readable dedupe key.
    const hashCount = row.source === 'app' ? 1 : 2;
    const bodyHash = whole.replace(/.{64}/g, (part, at) => (at < hashCount * HASH_DIGITS ? keyed(part) : part));
    return [
      {
        ...fields,
        source: row.source,
        oldHash,
        bodyHash,
        oldIssues,
        issues: again(keyring, 'issues', oldIssues, fields.id),
      },
    ];
  },
  // Two replicas may have held one delivery at the same moment, each with its own form of the hash. The id then keeps the two hashes apart.
  write: `update webhook_inbox.held stored
    set encrypted_with = $3, body = ${NEW_BODY}, headers = case when stored.headers is not null then d.headers::json end,
      issues = d.issues::json, content_hash = decode(d."contentHash", 'hex'),
      body_hash = decode(d."bodyHash", 'hex') || case when d.place > 1 or exists (
        select from webhook_inbox.held other
        where other.source = stored.source and other.body_hash = decode(d."bodyHash", 'hex') and other.id <> d.id) then int8send(d.id) else '' end
    from (
      select *, row_number() over (partition by source, "bodyHash" order by was is null, id) as place
      from jsonb_to_recordset($1) as given (id bigint, source text, was text, start int, length int, headers text, issues text,
        "oldIssues" text, "bodyHash" text, "oldHash" text, "contentHash" text)) d
    where stored.id = d.id and stored.body_hash = decode(d."oldHash", 'hex')
      and (stored.encrypted_with, stored.issues::text) is not distinct from (d.was, d."oldIssues")`,
};

const unverified: Rewriter = {
  name: 'unverified deliveries',
  read: nextBodies('unverified', 'position', 'source, request', 'encrypted_with is distinct from $1'),
  convert(keyring, row) {
    const delivery = fromUnverifiedRow(keyring, row);
    if (!delivery) throw new UnreadableError(`An unverified delivery to ${row.source}`);
    const stored = toUnverifiedRow(keyring, delivery);
    return [
      { source: row.source, position: row.place, request: stored.request, body: stored.body, cost: costOf(stored) },
    ];
  },
  // A plain hash gives way to a random value. At worst, a repeat of the delivery is then stored a second time.
  write: `update webhook_inbox.unverified stored
    set encrypted_with = $3, body = ${NEW_BODY}, request = d.request, size = d.length, cost = d.cost,
      hash = case when encrypted_with is null then gen_random_uuid() else hash end
    from jsonb_to_recordset($1) as d (source text, position bigint, start int, length int, request text, cost int)
    where stored.source = d.source and stored.position = d.position`,
};

/** SQL: the rows of the next few deliveries that have a row which is not under the key $1. */
function nextTexts(table: string, id: string, columns: string, column: string, hasText: string): string {
  const rows = `from webhook_inbox.${table} where ${hasText} and ${keyOfText(column)} is distinct from $1 and ${id} > $2`;
  return `select ${id} as place, json_agg(json_build_array(${columns}) order by ctid) as rows ${rows}
    and ${id} <= (select max(${id}) from (select ${id} ${rows} order by ${id} limit ${ROWS_PER_STEP}) next)
    group by ${id} order by ${id}`;
}

const attempts: Rewriter = {
  name: 'error messages',
  read: nextTexts('attempts', 'event_id', 'position::text, message, log', 'message', 'message is not null'),
  convert: (keyring, { place: id, rows }) =>
    rows.map(([position, old, log]: [string, string, string | null]) => ({
      id,
      position,
      old,
      message: again(keyring, 'message', old, id),
      messageHash: shortKeyedHash(keyring, decryptText(keyring, 'message', old, id)),
      log: again(keyring, 'log', log, id),
    })),
  write: `with rewritten as (
      update webhook_inbox.attempts stored set message = d.message, message_hash = d."messageHash", log = d.log
      from jsonb_to_recordset($1) as d (id bigint, position bigint, old text, message text, "messageHash" uuid, log text)
      where stored.event_id = d.id and stored.position = d.position and stored.message = d.old
      returning event_id, handler, message_hash, webhook_inbox.hash_key(d.old) as plain_hash
    )
    update webhook_inbox.jobs j set message_hash = r.message_hash from rewritten r
    where j.event_id = r.event_id and j.handler || '' = r.handler and j.message_hash = r.plain_hash`,
};

const refs: Rewriter = {
  name: 'names for find',
  read: nextTexts('refs', 'id', 'ctid, document, folded, sent', 'sent', `sent is distinct from ''`),
  convert(keyring, { place: id, rows }: { place: string; rows: [ctid: string, ...RefRow][] }) {
    const plain = rows.filter(([, , , sent]) => !isEncrypted(sent ?? ''));
    const converted = encryptRefs(
      keyring,
      plain.map(([, ...ref]) => ref),
    ).values();
    return rows.map(([ctid, , old, sent = '']) => {
      if (sent && isEncrypted(sent)) return { ctid, id, old, folded: old, sent: again(keyring, 'names', sent, id) };
      const [, folded, names] = converted.next().value as RefRow;
      return { ctid, id, old, folded, sent: names };
    });
  },
  write: `update webhook_inbox.refs stored set folded = d.folded, sent = d.sent
    from jsonb_to_recordset($1) as d (ctid tid, id bigint, old text, folded text, sent text)
    where stored.ctid = d.ctid and (stored.id + 0, stored.folded) = (d.id, d.old)`,
};

export const REWRITERS = [events, held, unverified, attempts, refs];

/** Sends what `convert` made of some rows. */
export async function writeConverted(
  sql: Sql,
  { write }: Rewriter,
  values: ReturnType<Rewriter['convert']>,
): Promise<void> {
  let end = 1;
  const described = values.map(({ body, ...fields }) => {
    const length = body?.length ?? 0;
    end += length;
    return { ...fields, start: end - length, length };
  });
  const bodies = Buffer.concat(values.flatMap(({ body }) => body ?? []));
  const keyId = sql.keyring.current?.id;
  // While no row is under the key, a process without the key can start. That process marks the key as unused, and
  // could not read the rows that this step writes.
  await sql.query('select webhook_inbox.require_encryption_key($1)', [JSON.stringify([{ encryptedWith: keyId }])]);
  const parameters = [JSON.stringify(described), bodies, keyId];
  await sql.query(write, write.includes('$2') ? parameters : parameters.slice(0, 1));
}
