import { PermanentError } from '../../handlers/errors.js';
import { type IdentifiedHandler, idempotencyKeyOf } from '../../handlers/identity.js';
import { messageOf } from '../../runtime/user-error.js';
import type { Valid } from '../../sources/interpret.js';
import type { Delivery } from '../../store/events/deliveries.js';
import { type Emission, toDelivery } from '../../store/events/emitted.js';
import type { StoredEvent } from '../../store/events/stored-event.js';

const MAX_CHAIN = 100;

export interface Emit extends Emission {
  from: StoredEvent;
}

/** The events that one call has emitted, kept until it commits. */
export class Emits {
  readonly deliveries: Delivery[] = [];
  readonly #handler: IdentifiedHandler;
  readonly #maxBytes: number;
  readonly #trace: string | undefined;
  readonly #typesWithoutKey = new Set<unknown>();
  /** For each savepoint of the job's transaction, how many events had been emitted when it was made. */
  #countAtSavepoint: Map<string, number> | undefined;
  #rolledBack: Delivery | undefined;

  constructor(handler: IdentifiedHandler, maxBytes: number, trace: string | undefined) {
    this.#handler = handler;
    this.#maxBytes = maxBytes;
    this.#trace = trace;
  }

  noteSavepoint(name: string): void {
    this.#countAtSavepoint ??= new Map();
    this.#countAtSavepoint.set(name, this.deliveries.length);
  }

  noteRollback(savepoint: string): void {
    this.#rolledBack ??= this.deliveries[this.#countAtSavepoint?.get(savepoint) ?? Infinity];
  }

  /** An event must not commit without the writes that it was emitted with: that could pay for an order that is gone. */
  throwIfRolledBack(): void {
    if (!this.#rolledBack) return;
    throw new Error(
      `${(this.#rolledBack.parsed as Valid).type} was emitted while a transaction() or savepoint was open. That transaction or savepoint was then rolled back. ` +
        'A rollback cannot undo an emit, so nothing of this attempt was committed. Emit when no transaction() is open.',
    );
  }

  /** A mistake would come again at each retry, so it fails the job permanently. */
  add(emit: Emit): void {
    try {
      this.deliveries.push(this.#toDelivery(emit));
    } catch (error) {
      throw new PermanentError(`In the handler "${this.#handler.name}": ${messageOf(error)}`);
    }
  }

  #toDelivery(emit: Emit): Delivery {
    const { type, from } = emit;
    // A batch has no key of its own: the same events may come in other batches next time.
    const takesDefault = emit.key === undefined && !this.#handler.batchSize;
    const delivery = toDelivery(
      takesDefault ? { ...emit, key: idempotencyKeyOf(this.#handler, from) } : emit,
      this.#maxBytes,
    );
    if (takesDefault && this.#typesWithoutKey.has(type))
      throw new Error(
        `A second ${type} from one job needs a key. Give each its own, as in emit(type, payload, { key }).`,
      );
    if (takesDefault) this.#typesWithoutKey.add(type);

    const delayMs = delivery.emitted?.delayMs;
    // A recurring timer that is behind gives a negative delay. That is no loop, so it starts the count again too.
    const depth = emit.delayMs === undefined ? from.depth + 1 : 0;
    if (depth > MAX_CHAIN)
      throw new Error(
        `${type} would follow ${MAX_CHAIN} events that each emitted the next at once. End the loop, or give it a delayMs.`,
      );
    delivery.emitted = { parentId: from.id, depth, delayMs };
    delivery.trace = this.#trace;
    return delivery;
  }
}
