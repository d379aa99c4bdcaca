/** An emitted event's place in a join. When every part has come, the inbox emits `app:<kind>.complete`. */
export type JoinOptions = {
  /** Names the join's events: `app:<kind>.complete`, `app:<kind>.changed` and `app:<kind>.incomplete`. */
  kind: string;
  /** Which join of this kind the event belongs to, such as a loan's id. Handlers get it as `groupId`. An erasure leaves it. */
  id: string | number;
  /** How long the join waits after its latest part before it emits `incomplete`. The default is `GROUP_TIMEOUT_SECONDS`. */
  timeoutMs?: number;
} & (
  | {
      /** This event's name in `of`. */
      part: string;
      /** The names of all parts. Every part must give the same list. */
      of: readonly string[];
    }
  | {
      /** This event's number, from 0 to one less than `of`. */
      part: number;
      /** How many parts there are. Every part must give the same count. */
      of: number;
    }
);

/** How an emitted event is deduped, when its jobs run, and what it belongs to. */
export interface EmitOptions {
  /**
   * The dedupe key. If you emit the same type and `key` again, no second event is created. Keys never expire.
   * In `handle`, the default is the job's `idempotencyKey`. Everywhere else you must give a key.
   */
  key?: string | number;
  /** How long the event's jobs wait before they run, up to ten years. The default is 0. */
  delayMs?: number;
  /** Makes the event a part of a join. A part cannot have `delayMs`. By default the event is in no join. */
  group?: JoinOptions;
  /** Up to 100 ids and file names by which `find` knows the event. `find` also knows the event's key. The default is none. */
  refs?: readonly (string | number | null | undefined)[];
}

/** Which timer to set, and when it fires. Give either `delayMs` or `at`. */
export type ScheduleOptions = Pick<EmitOptions, 'refs'> & {
  /** Each type and key has one timer. You can use the key again after the timer has fired or was called off. */
  key: string | number;
} & (
    | {
        /** How long from the commit until the timer fires, up to ten years. */
        delayMs: number;
        at?: undefined;
      }
    | {
        /** When the timer fires: a `Date`, or an ISO 8601 time with its zone. A time in the past fires the timer now. */
        at: Date | string;
        delayMs?: undefined;
      }
  );

/** Splits a handler's jobs by a key, such as a customer. The partitions take turns, and each has its own limits. */
export interface PartitionOptions<Event> {
  /** Returns the job's partition. If it returns nothing, the job is a partition of its own. */
  key(event: Event): string | number | null | undefined;
  /** How many calls of one partition may run at once, across all replicas. The default is no limit. */
  concurrency?: number;
  /** At most `max` calls of one partition start in any `perMs` milliseconds, across all replicas. The default is no limit. */
  rateLimit?: { max: number; perMs: number };
}
