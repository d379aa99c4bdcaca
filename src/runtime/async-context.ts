import { AsyncResource } from 'node:async_hooks';

// Made when the module loads, before the host app serves any request.
const withoutContext = new AsyncResource('webhook-inbox');

/**
 * Runs `work` outside the caller's `AsyncLocalStorage` contexts. A job can be started from any request of the host app,
 * and must not see that request's tenant. Each run gets its own resource, so that `enterWith` cannot reach another run.
 */
export function inFreshContext<Result>(work: () => Result): Result {
  return withoutContext.runInAsyncScope(() => new AsyncResource('webhook-inbox').runInAsyncScope(work));
}
