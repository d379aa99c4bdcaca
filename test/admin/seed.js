import { defineSource, hexSignature, z } from 'webhook-inbox';
import { startInbox } from '../support/inbox.js';
import { KEYS } from '../support/sender.js';

/** An inbox with the source `erp`. A payload is invalid if it lacks a field in `required`, which a test may change. */
export async function startErp(required, options) {
  const envelope = z.looseObject({ id: z.string() }).superRefine((payload, context) => {
    for (const name of required) if (!(name in payload)) context.addIssue({ code: 'custom', message: `lacks ${name}` });
  });
  const erp = defineSource({
    secretEnv: 'ERP_SECRET',
    signature: hexSignature('x-signature'),
    envelope,
    typeOf: ({ type = 'invoice' }) => type,
    dedupeKey: ({ id }) => id,
    events: {},
  });
  const inbox = await startInbox({ sources: { erp }, keys: { erp: KEYS.portal }, ...options });
  return { ...inbox, send: (payload) => inbox.post('erp', JSON.stringify(payload)) };
}

/** Sends `count` deliveries, numbered from 0. */
export async function sendMany(inbox, count, fieldsOf = () => ({})) {
  for (let from = 0; from < count; from += 50) {
    const numbers = Array.from({ length: Math.min(50, count - from) }, (_, offset) => from + offset);
    await Promise.all(numbers.map((n) => inbox.send(fieldsOf(n))));
  }
}

/** Stores `count` portal events, numbered by `n` in their payloads, without jobs. Far quicker than sending them. */
export function seedEvents(inbox, count) {
  return inbox.sql(
    `insert into webhook_inbox.events (id, key_hash, size, source, type, dedupe_key, body_hash, body)
     select webhook_inbox.id_at(now() - interval '1 hour') + n, gen_random_uuid(), length(body), 'portal',
       'portal:extraction', n, sha256(body), body
     from generate_series(1, $1::int) n, convert_to(json_build_object('n', n)::text, 'UTF8') body`,
    [count],
  );
}

/** Repeats a step to the action's end, as the API's manual says, and returns the steps. */
export async function allSteps(inbox, path, request) {
  const steps = [];
  let cursor;
  do {
    const { status, body } = await inbox.api(path, { ...request, cursor });
    if (status !== 200) throw new Error(body.error.message);
    steps.push(body);
    cursor = body.nextCursor;
  } while (cursor);
  return steps;
}

/** The inbox's tables that have this text in any column. */
export async function tablesHolding(inbox, text) {
  const found = [];
  for (const { tablename } of await inbox.sql(`select tablename from pg_tables where schemaname = 'webhook_inbox'`)) {
    const rows = await inbox.sql(`select from webhook_inbox.${tablename} t where t::text ~ $1`, [
      `${text}|${Buffer.from(text).toString('hex')}`,
    ]);
    if (rows.length > 0) found.push(tablename);
  }
  return found.sort();
}
