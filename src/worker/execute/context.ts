import { v5 as uuidV5 } from 'uuid';
import type { Db, HandlerContext } from '../../handlers/define.js';
import { WRITE_AHEAD } from '../../handlers/recipe-hooks.js';
import type { Sql } from '../../store/db/database.js';
import type { Job } from '../job.js';
import { partsOf } from './parts.js';

// Changing this would change every idempotency key, and outside APIs would take a replay for a new payment.
const IDEMPOTENCY_NAMESPACE = '6c1f0f1e-5d0b-4c7e-9a55-3b8e2f7d41a9';

interface Attempt {
  job: Job;
  log: HandlerContext['log'];
  controller: AbortController;
  reader: Sql;
  writeAhead(text: string, values: unknown[]): Promise<unknown>;
  query(text: string, values?: readonly unknown[]): Promise<unknown>;
}

/** A handler's `ctx`. What is costly to make is made when the handler first asks for it. */
export class Context implements HandlerContext {
  // Own properties, so that `{ ...ctx }` works. Shared functions, because V8 keeps a getter made for one object in its
  // old generation, and the payload with it.
  static readonly #lazy = Object.entries({
    log: (attempt: Attempt) => attempt.log,
    signal: (attempt: Attempt) => attempt.controller.signal,
    idempotencyKey: ({ job: { event, handler } }: Attempt) =>
      uuidV5(JSON.stringify([event.source, event.dedupeKey, handler]), IDEMPOTENCY_NAMESPACE),
  }).map(([name, make]) => ({
    name,
    property: {
      enumerable: true,
      get(this: Context) {
        return make(this.#attempt);
      },
    },
  }));

  readonly #attempt: Attempt;
  readonly db: Db;
  readonly attempt: number;
  readonly handler: string;
  readonly parts: HandlerContext['parts'];
  declare readonly log: HandlerContext['log'];
  declare readonly signal: AbortSignal;
  declare readonly idempotencyKey: string;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
    this.db = { query: (text, values) => attempt.query(text, values) } as Db;
    this.attempt = attempt.job.attempts + 1;
    this.handler = attempt.job.handler;
    this.parts = () => partsOf(attempt.job.event, () => attempt.reader) as AsyncIterable<never>;
    for (const { name, property } of Context.#lazy) Object.defineProperty(this, name, property);
  }

  [WRITE_AHEAD](text: string, values: unknown[]) {
    return this.#attempt.writeAhead(text, values);
  }
}
