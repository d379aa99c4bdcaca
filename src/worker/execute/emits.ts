import { PermanentError } from '../../handlers/errors.js';
import { type IdentifiedHandler, idempotencyKeyOf } from '../../handlers/identity.js';
import { messageOf } from '../../runtime/user-error.js';
import type { Valid } from '../../sources/interpret.js';
import type { Delivery, Emitted } from '../../store/events/deliveries.js';
import { type Emission, toDelivery } from '../../store/events/emitted.js';
import type { StoredEvent } from '../../store/events/stored-event.js';
import { isTimerCall, toScheduling, toUnscheduling } from '../../store/events/timers.js';
import type { WorkerDeps } from '../deps.js';
import type { Job } from '../job.js';

const MAX_CHAIN = 100;

/** A call of `emit`, `schedule` or `unschedule`. */
export interface Emit extends Emission {
  verb: 'emit' | 'schedule' | 'unschedule';
  from: StoredEvent;
}

/** The events that one call has emitted, and its changes to timers. They are kept until it commits. */
export class Emits {
  readonly #deliveries: Delivery[] = [];
  readonly #handler: IdentifiedHandler;
  readonly #jobs: Job[];
  readonly #deps: WorkerDeps;
  readonly #trace: string | undefined;
  readonly #typesWithoutKey = new Set<unknown>();
  /** For each savepoint of the job's transaction, how many events had been emitted when it was made. */
  #countAtSavepoint: Map<string, number> | undefined;
  #timeoutIds: string[] | undefined;
  #rolledBack: Delivery | undefined;

  constructor(handler: IdentifiedHandler, jobs: Job[], deps: WorkerDeps, trace: string | undefined) {
    this.#handler = handler;
    this.#jobs = jobs;
    this.#deps = deps;
    this.#trace = trace;
  }

  noteSavepoint(name: string): void {
    this.#countAtSavepoint ??= new Map();
    this.#countAtSavepoint.set(name, this.#deliveries.length);
  }

  noteRollback(savepoint: string): void {
    this.#rolledBack ??= this.#deliveries[this.#countAtSavepoint?.get(savepoint) ?? Infinity];
  }

  /** An event must not commit without the writes that it was emitted with: that could pay for an order that is gone. */
  throwIfRolledBack(): void {
    if (!this.#rolledBack) return;
    throw new Error(
      `${(this.#rolledBack.parsed as Valid).type} was emitted while a transaction() or savepoint was open. That transaction or savepoint was then rolled back. ` +
        'A rollback cannot undo an emit, so nothing of this attempt was committed. Emit when no transaction() is open.',
    );
  }

  /** A job's calls of `schedule` for one timer all have one dedupe key, so only each job's last call for a timer is sent. */
  toCommit(): Delivery[] {
    const nameOf = ({ emitted }: Delivery) => `${emitted?.parentId}:${emitted?.timer?.key}`;
    const last = new Map(this.#deliveries.filter(isTimerCall).map((call) => [nameOf(call), call]));
    return this.#deliveries.filter((each) => !isTimerCall(each) || last.get(nameOf(each)) === each);
  }

  /** A mistake would come again at each retry, so it fails the job permanently. */
  add(emit: Emit): void {
    try {
      const delivery = emit.verb === 'emit' ? this.#toDelivery(emit) : this.#toTimerCall(emit);
      (delivery.emitted as Emitted).parentId = emit.from.id;
      delivery.trace = this.#trace;
      this.#deliveries.push(delivery);
    } catch (error) {
      throw new PermanentError(`In the handler "${this.#handler.name}": ${messageOf(error)}`);
    }
  }

  #toTimerCall(call: Emit): Delivery {
    const { clock, maxBodyBytes } = this.#deps;
    const handler = this.#handler.id;
    if (call.verb === 'unschedule') return toUnscheduling(call, { handler });
    const id = idempotencyKeyOf(this.#handler, call.from);
    return toScheduling(call, { id, handler, clockAheadMs: clock.aheadMs }, maxBodyBytes);
  }

  #toDelivery(emit: Emit): Delivery {
    const { type, from } = emit;
    // A batch has no key of its own: the same events may come in other batches next time.
    const takesDefault = emit.key === undefined && !this.#handler.batchSize;
    const delivery = toDelivery(
      takesDefault ? { ...emit, key: idempotencyKeyOf(this.#handler, from) } : emit,
      this.#deps.maxBodyBytes,
    );
    if (takesDefault && this.#typesWithoutKey.has(type))
      throw new Error(
        `A second ${type} from one job needs a key. Give each its own, as in emit(type, payload, { key }).`,
      );
    if (takesDefault) this.#typesWithoutKey.add(type);

    // A recurring timer that is behind gives a negative delay. That is no loop, so it starts the count again too.
    const depth = emit.delayMs === undefined ? from.depth + 1 : 0;
    if (depth > MAX_CHAIN)
      throw new Error(
        `${type} would follow ${MAX_CHAIN} events that each emitted the next at once. End the loop, or give it a delayMs.`,
      );
    const emitted = delivery.emitted as Emitted;
    emitted.depth = depth;
    if (emitted.join) {
      this.#timeoutIds ??= this.#jobs
        .filter(({ event }) => event.type.endsWith('.incomplete'))
        .map((job) => job.eventId);
      emitted.join.spared = this.#timeoutIds;
    }
    return delivery;
  }
}
