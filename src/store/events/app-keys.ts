// The dedupe key of an `app:` event says how the event was made. `name` is the event's type without "app:".
//
//   name:key         an emit
//   name@call:key    a timer from `schedule`
//   name#…           a join's own event, which `make_group_event` makes
//
// A name has none of the characters ":", "@" and "#". So two events of different forms never have the same dedupe key.

/** The key that the user gave, and for a timer the id of its call. Both are absent for a join's own event. */
export function splitAppKey(dedupeKey: string): { call: string | undefined; key: string | undefined } {
  const [, call, key] = /^[^:@#]+(?:@([^:]*))?:(.*)$/s.exec(dedupeKey) ?? [];
  return { call, key };
}

/** Whether the inbox made this event for a join. */
export const isJoinEvent = ({ source, dedupeKey }: { source: string; dedupeKey: string }): boolean =>
  source === 'app' && /^[\w.-]+#/.test(dedupeKey);

/** SQL: the inbox made this row of `events` for a join. */
export const IS_JOIN_EVENT = `(source = 'app' and dedupe_key ~ '^[^:@]+#')`;

/** SQL: this row of `events`, which is a timer, was made by `schedule`. */
export const IS_FROM_SCHEDULE = `dedupe_key ~ '^[^:]+@'`;
