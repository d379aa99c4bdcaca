export { z } from 'zod';
export { createInbox, type Inbox, type InboxOptions } from './create-inbox.js';
export { type Db, defineHandler, type Handler, type HandlerContext, type HandlerOptions } from './handlers/define.js';
export { PermanentError, RetryLater } from './handlers/errors.js';
// Named here, because `declare module 'webhook-inbox'` can add only to what this file exports by name.
export type { Sources } from './sources/event-types.js';
export * from './sources/index.js';
