export {
  type DedupeBy,
  type DeliveryDetails,
  defineSource,
  type GroupPart,
  type SenderAnswer,
  type Source,
  type UrlCheck,
} from './define.js';
export type { AppPayload, AppType, EventOf, EventType, InboxEvent, TypePattern } from './event-types.js';
export type { KeyFormat } from './key-formats.js';
export { type PortalOptions, portal } from './portal/index.js';
export * from './presets/index.js';
export type { Query } from './query.js';
export { hexSignature, type Signature, type SignatureProblem, type SignatureScheme, urlToken } from './signature.js';
export { type TalonicOptions, talonic } from './talonic/index.js';
export { basicAuth, headerToken } from './tokens.js';
