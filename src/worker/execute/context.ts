import type pg from 'pg';
import type { BatchContext, CallContext, Db, HandlerContext } from '../../handlers/define.js';
import { PermanentError } from '../../handlers/errors.js';
import { type IdentifiedHandler, idempotencyKeyOf, storedNameFor } from '../../handlers/identity.js';
import { WRITE_AHEAD } from '../../handlers/recipe-hooks.js';
import type { InboxEvent } from '../../sources/event-types.js';
import { APP_TYPES } from '../../store/db/client.js';
import type { Sql } from '../../store/db/database.js';
import type { Emission } from '../../store/events/emitted.js';
import type { StoredEvent } from '../../store/events/stored-event.js';
import type { Job } from '../job.js';
import { withCallersStack } from './callers-stack.js';
import type { Emit } from './emits.js';
import { toQuery } from './job-pool.js';
import { partsOf } from './parts.js';

/** What a context needs of the running call. */
export interface Call extends Pick<CallContext, 'log' | 'signal'>, Pick<Sql, 'keyring'> {
  jobs: Job[];
  handler: IdentifiedHandler;
  pool: pg.Pool;
  /** A way to the database beside the job's transaction, until that has begun. */
  outside: Sql | undefined;
  query(query: pg.QueryConfig): Promise<pg.QueryResult>;
  emit(emit: Emit): void;
}

const CALL = Symbol('call');
const eventOf = (call: Call) => (call.jobs[0] as Job).event;

// Written field by field, because adding a field to a spread object takes V8 a microsecond.
const toEmit = (
  verb: Emit['verb'],
  type: string,
  payload: unknown,
  options: Emission | undefined,
  from: StoredEvent,
): Emit => ({
  verb,
  type,
  payload,
  key: options?.key,
  delayMs: options?.delayMs,
  at: options?.at,
  group: options?.group,
  refs: options?.refs,
  from,
});

/**
 * Fields that are costly to make, and so are made when the handler first reads them. They are own properties, so that
 * `{ ...ctx }` works. All contexts share the getters: V8 would keep a getter of a single object in its old generation,
 * together with the payload.
 */
const lazy = (name: string, make: (call: Call) => unknown) => ({
  name,
  property: {
    enumerable: true,
    get(this: Context) {
      return make(this[CALL]);
    },
  },
});
const CALL_FIELDS = [
  lazy('log', (call) => call.log),
  lazy('signal', (call) => call.signal),
  lazy('pg', (call) => call.pool),
];
const JOB_FIELDS = [...CALL_FIELDS, lazy('idempotencyKey', (call) => idempotencyKeyOf(call.handler, eventOf(call)))];

class Context implements CallContext {
  readonly [CALL]: Call;
  readonly db: Db;
  readonly handler: string;
  declare readonly pg: pg.Pool;
  declare readonly log: CallContext['log'];
  declare readonly signal: AbortSignal;

  constructor(call: Call, fields: typeof CALL_FIELDS, handler: string) {
    this[CALL] = call;
    this.db = { query: (text, values) => withCallersStack(call.query(toQuery(text, values))) } as Db;
    this.handler = handler;
    for (const { name, property } of fields) Object.defineProperty(this, name, property);
  }
}

/** The `ctx` of `handle`. */
export class JobContext extends Context implements HandlerContext {
  readonly attempt: number;
  readonly emit: HandlerContext['emit'];
  readonly schedule: HandlerContext['schedule'];
  readonly unschedule: HandlerContext['unschedule'];
  readonly parts: HandlerContext['parts'];
  declare readonly idempotencyKey: string;

  constructor(call: Call) {
    // A replay must see the name that the first run saw, since handlers key their rows on it.
    super(call, JOB_FIELDS, storedNameFor(call.handler, eventOf(call)));
    this.attempt = (call.jobs[0] as Job).history.attempts + 1;
    this.emit = (type, payload, options) => call.emit(toEmit('emit', type, payload, options, eventOf(call)));
    this.schedule = (type, payload, options) => call.emit(toEmit('schedule', type, payload, options, eventOf(call)));
    this.unschedule = (type, key) => call.emit(toEmit('unschedule', type, null, { key }, eventOf(call)));
    this.parts = (options) =>
      partsOf(eventOf(call), () => call.outside ?? insideOf(call), options) as AsyncIterable<never>;
  }

  [WRITE_AHEAD](text: string, values: unknown[]): Promise<unknown> {
    const { outside } = this[CALL];
    if (!outside) throw new Error("Call a recipe's handle before any query of your own, and while the job runs.");
    return outside.query({ text, values, types: APP_TYPES });
  }
}

/** The job's transaction, for the inbox's own queries, which keep the inbox's type parsers. */
const insideOf = (call: Call) =>
  ({ query: (text: string, values: unknown[]) => call.query({ text, values }), keyring: call.keyring }) as Sql;

/** The `ctx` of `handleBatch`. */
export class JobsContext extends Context implements BatchContext {
  readonly idempotencyKeyOf: BatchContext['idempotencyKeyOf'];
  readonly emit: BatchContext['emit'];
  readonly schedule: BatchContext['schedule'];
  readonly unschedule: BatchContext['unschedule'];

  constructor(call: Call) {
    super(call, CALL_FIELDS, call.handler.id);
    let byId: Map<unknown, StoredEvent> | undefined;
    const own = (event: Pick<InboxEvent, 'id'> | undefined, argument: string): StoredEvent => {
      byId ??= new Map(call.jobs.map((job) => [job.eventId, job.event]));
      const found = byId.get(event?.id);
      if (found) return found;
      throw new PermanentError(`In the handler "${call.handler.name}", ${argument} must be one of the batch's events.`);
    };
    this.idempotencyKeyOf = (event) => idempotencyKeyOf(call.handler, own(event, 'the argument of idempotencyKeyOf'));
    this.emit = (type, payload, options) =>
      call.emit(toEmit('emit', type, payload, options, own(options?.from, "emit's option from")));
    this.schedule = (type, payload, options) =>
      call.emit(toEmit('schedule', type, payload, options, own(options?.from, "schedule's option from")));
    this.unschedule = (type, key, options) =>
      call.emit(toEmit('unschedule', type, null, { key }, own(options?.from, "unschedule's option from")));
  }
}
