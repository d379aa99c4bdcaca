export { z } from 'zod';
export type { Access, Actor } from './admin/access.js';
export type { AdminOptions } from './admin/mounted.js';
export type { AppTimeline } from './admin/operations/find-for-app.js';
export { createInbox, type EmitDb, type Inbox, type InboxOptions } from './create-inbox.js';
export * from './handlers/define.js';
export { PermanentError, RetryLater } from './handlers/errors.js';
// Named here, because `declare module 'webhook-inbox'` can add only to what this file exports by name.
export type { AppEvents, JoinPayload, Sources, TickEvent } from './sources/event-types.js';
export * from './sources/index.js';
