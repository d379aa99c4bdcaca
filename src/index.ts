export { z } from 'zod';
export { createInbox, type Inbox, type InboxOptions } from './create-inbox.js';
export { type DeliveryDetails, defineSource, type GroupPart, type Source } from './sources/define.js';
export type { EventOf, EventType, InboxEvent, Sources, TypePattern } from './sources/event-types.js';
export { type PortalOptions, portal } from './sources/portal.js';
export { hexSignature, type Signature, type SignatureProblem, type SignatureScheme } from './sources/signature.js';
export { type TalonicOptions, talonic } from './sources/talonic.js';
export { PermanentError, RetryLater } from './worker/errors.js';
export { type Db, defineHandler, type Handler, type HandlerContext, type HandlerOptions } from './worker/handler.js';
