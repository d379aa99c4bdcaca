import type { Headers } from '../../sources/signature.js';
import { fromStored } from '../db/text.js';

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
}

/** A row of `read_events`. */
export interface EventRow {
  id: string;
  source: string;
  type: string;
  dedupe_key: string;
  body: Buffer;
  headers: Headers | null;
  parent_id: string | null;
  depth: number | null;
  trace: string | null;
}

export function toEvent(row: EventRow): StoredEvent {
  return {
    id: row.id,
    source: row.source,
    type: fromStored(row.type),
    dedupeKey: fromStored(row.dedupe_key),
    body: row.body,
    headers: row.headers ?? undefined,
    parentId: row.parent_id ?? undefined,
    depth: row.depth ?? 0,
    trace: row.trace ?? undefined,
  };
}
