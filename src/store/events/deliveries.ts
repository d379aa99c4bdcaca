import { fn } from '../../generated/sql.js';
import type { Invalid, Valid } from '../../sources/interpret.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';
import { encryptText, hasHeaders } from '../encryption/columns.js';
import { hashesOf } from '../encryption/hashes.js';
import type { Keyring } from '../encryption/keyring.js';
import { isCaughtUp } from './catch-up.js';
import { toPartRows } from './groups.js';
import type { JoinPart } from './joins.js';
import { encryptRefs, refFields, type toRefRows } from './refs.js';

export interface Delivery {
  source: string;
  body: Buffer;
  parsed: Valid | Invalid;
  /** The W3C traceparent of the span that made it. */
  trace?: string | undefined;
  /** For a delivery that was first kept as unverified: when it arrived, in milliseconds since 1970. */
  arrivedAt?: number;
  /** For an event that a job or the user's app emitted. */
  emitted?: Emitted;
}

export interface Emitted {
  parentId?: string | undefined;
  depth?: number | undefined;
  delayMs?: number | undefined;
  /** In place of `delayMs`: when the event's jobs are due, in milliseconds since 1970. */
  at?: number | undefined;
  /** The indexer cannot read these from the payload, so they are always written with the event. */
  refs?: ReturnType<typeof toRefRows> | undefined;
  join?: JoinPart | undefined;
  /** Set for a call of `schedule` or `unschedule`. `handler` is the stored name of the job's handler. */
  timer?: { key: string; handler: string | undefined; removes: boolean } | undefined;
}

/** A process's offer to run a handler's jobs for the first `upto` deliveries of a batch. */
export interface ClaimOffer {
  handler: string;
  pattern: string;
  claim: string;
  upto: number;
  /** How many earlier jobs the process is fetching right now. */
  claiming: number;
  /** The process knows of no waiting job that was due before this time. */
  fromDueAt?: string | undefined;
}

/** Which of a batch's jobs to claim at insert. */
export interface Claims {
  offers: ClaimOffer[];
  leaseSeconds: number;
}

export interface Receipt {
  status: 'accepted' | 'duplicate' | 'held';
  eventId: string | undefined;
  /** Set when this delivery's bytes were newly held. */
  heldId?: string | undefined;
}

export interface Commit {
  receipts: Receipt[];
  /** For each handler that got jobs: which deliveries' jobs are claimed at insert, counting from 1, and whether others wait. */
  jobs: { handler: string; claimed: number[]; waiting: boolean }[];
  /** Whether the commit made system events. */
  madeSystemEvents: boolean;
}

/** Runs `commit`, and lets this process's worker take jobs straight from it. */
export type Dispatcher = (deliveries: Delivery[], commit: (claims: Claims) => Promise<Commit>) => Promise<Commit>;

interface Accepted extends Omit<Commit, 'receipts'> {
  ids: string[];
  others: { n: number; eventId: string | null; heldId: string | null }[];
}

/** `start` and `length` say where the delivery's stored bytes are among those of its batch. */
function toRow(keyring: Keyring, delivery: Delivery, n: number, start: number, length: number) {
  const { source, body, parsed, trace, arrivedAt, emitted } = delivery;
  const valid = 'issues' in parsed ? undefined : parsed;
  const { refs, indexLater } = emitted?.refs ? { refs: emitted.refs, indexLater: undefined } : refFields(parsed);
  const catchUpId = parsed.catchUpId && toStored(parsed.catchUpId);
  const headers = parsed.headers && JSON.stringify(parsed.headers);
  // One shape for every row. JSON leaves out what is undefined.
  const row = {
    n,
    source,
    start,
    size: body.length,
    length: length === body.length ? undefined : length,
    headers: hasHeaders(headers) ? encryptText(keyring, 'headers', headers) : headers,
    issues: 'issues' in parsed ? encryptText(keyring, 'issues', JSON.stringify(parsed.issues)) : undefined,
    type: valid && toStored(valid.type),
    key: valid && toStored(valid.dedupeKey),
    contentHash: valid?.contentHash,
    dedupeBy: valid?.dedupeBy,
    parts: toPartRows(parsed.parts),
    refs: refs && encryptRefs(keyring, refs),
    indexLater,
    catchUpId,
    caughtUp: (catchUpId && isCaughtUp(valid?.payload)) || undefined,
    trace,
    arrivedAt,
    parentId: emitted?.parentId,
    depth: emitted?.depth,
    delayMs: emitted?.delayMs,
    at: emitted?.at,
    join: emitted?.join,
    timer: emitted?.timer,
  };
  if (!keyring.hashingKey) return row;
  const [keyId] = keyring.keys.keys();
  const key = keyring.current ? { encryptedWith: keyId } : { readsWith: keyId };
  return Object.assign(row, key, hashesOf(keyring, body, headers, row.contentHash));
}

const NO_CLAIMS: Claims = { offers: [], leaseSeconds: 0 };

/** The first two arguments of `accept`. */
export function describeDeliveries({ keyring }: Sql, deliveries: Delivery[]): [string, Buffer] {
  const bodies = deliveries.map(({ body }) => keyring.current?.encrypt('body', body) ?? body);
  let end = 1;
  const described = deliveries.map((delivery, index) => {
    const { length } = bodies[index] as Buffer;
    end += length;
    return toRow(keyring, delivery, index + 1, end - length, length);
  });
  // One binary parameter, because pg would send an array of them as hex.
  return [JSON.stringify(described), Buffer.concat(bodies)];
}

export function acceptArguments(sql: Sql, deliveries: Delivery[], { offers, leaseSeconds }: Claims): unknown[] {
  return [...describeDeliveries(sql, deliveries), JSON.stringify(offers), leaseSeconds];
}

const mayRepeatUnderAnotherKey = ({ parsed }: Delivery) =>
  parsed.catchUpId || ('dedupeBy' in parsed && parsed.dedupeBy === 'key-or-content');

export async function commitDeliveries(sql: Sql, deliveries: Delivery[], claims = NO_CLAIMS): Promise<Commit> {
  const batch = deliveries.some(mayRepeatUnderAnotherKey) ? `${fn.match_caught_up}($1)` : '$1';
  return runAccept(sql, `${fn.accept}(${batch}, $2, $3, $4)`, acceptArguments(sql, deliveries, claims));
}

/** `call` is of `accept`, or of a function that returns its answer. */
export async function runAccept(sql: Sql, call: string, values: unknown[]): Promise<Commit> {
  const { rows } = await sql.query(`select ${call}::text as accept`, values);
  return toCommit(rows[0].accept);
}

export function toCommit(answer: string): Commit {
  const { ids, others, jobs, madeSystemEvents }: Accepted = JSON.parse(answer);
  const receipts = ids.map((eventId): Receipt => ({ status: 'accepted', eventId }));
  for (const { n, eventId, heldId } of others) {
    receipts[n - 1] = {
      status: eventId ? 'duplicate' : 'held',
      eventId: eventId ?? undefined,
      heldId: heldId ?? undefined,
    };
  }
  for (const { claimed } of jobs) claimed.sort((a, b) => a - b);
  return { receipts, jobs, madeSystemEvents };
}
