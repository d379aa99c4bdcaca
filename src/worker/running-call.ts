import { AsyncLocalStorage } from 'node:async_hooks';

/** The fields by which the log names one call of a handler. */
export type CallFields = { handler: string } & ({ eventId: string; attempt: number } | { jobs: number });

/**
 * Tells which call made the code that is running now, such as a promise that nobody awaits.
 * On Node 20 its first use makes every promise of the process slower, so only `serve --watch` fills it.
 */
export const runningCall = new AsyncLocalStorage<CallFields>();
