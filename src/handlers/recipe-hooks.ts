// What the recipes need of the inbox beyond the public types. The symbols are registered, because a handler's file may
// load another copy of this package than the one that runs it.

/** A method of a handler, called when handlers are checked at start. It throws a `UserError` for a bad option. */
export const CHECK_OPTIONS = Symbol.for('webhook-inbox.checkOptions');

/**
 * A method of a job's context, like `db.query`, whose statement commits at once. It records that a costly call is about
 * to be made, which a rollback must not undo. It is refused once the job's own transaction has begun.
 */
export const WRITE_AHEAD = Symbol.for('webhook-inbox.writeAhead');
