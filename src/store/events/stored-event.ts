import type { Headers } from '../../sources/signature.js';
import { fromStored } from '../db/text.js';
import { type BodyRow, decryptBody, decryptJson, orIfUnreadable } from '../encryption/columns.js';
import type { Keyring, UnreadableError } from '../encryption/keyring.js';

const NO_BODY = Buffer.alloc(0);

/** An event as workers read it. */
export interface StoredEvent {
  id: string;
  source: string;
  type: string;
  dedupeKey: string;
  body: Buffer;
  headers: Headers | undefined;
  parentId: string | undefined;
  /** How many emits without a delay led to it. */
  depth: number;
  trace: string | undefined;
  /** Set if this process cannot decrypt the event. Its body is then empty. */
  unreadable: UnreadableError | undefined;
}

/** A row of `read_events`. */
export interface EventRow extends BodyRow {
  source: string;
  type: string;
  dedupe_key: string;
  headers: Headers | string | null;
  parent_id: string | null;
  depth: number | null;
  trace: string | null;
}

/** One unreadable event must not fail the read of the others, so its error is kept for the job that needs it. */
export function toEvent(keyring: Keyring, row: EventRow): StoredEvent {
  const event: StoredEvent = {
    id: row.id,
    source: row.source,
    type: fromStored(row.type),
    dedupeKey: fromStored(row.dedupe_key),
    body: NO_BODY,
    headers: undefined,
    parentId: row.parent_id ?? undefined,
    depth: row.depth ?? 0,
    trace: row.trace ?? undefined,
    unreadable: undefined,
  };
  orIfUnreadable(
    () => {
      event.body = decryptBody(keyring, row);
      event.headers = decryptJson(keyring, 'headers', row.headers, row.id) ?? undefined;
    },
    (error) => (event.unreadable = error),
  );
  return event;
}
