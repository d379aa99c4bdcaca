export { type DeliveryDetails, defineSource, type GroupPart, type Source } from './define.js';
export type { EventOf, EventType, InboxEvent, TypePattern } from './event-types.js';
export { type PortalOptions, portal } from './portal/index.js';
export { hexSignature, type Signature, type SignatureProblem, type SignatureScheme } from './signature.js';
export { type TalonicOptions, talonic } from './talonic/index.js';
