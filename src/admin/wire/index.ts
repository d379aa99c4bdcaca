// What the admin API sends, and so all that its clients may rely on. The OpenAPI description is made from these schemas.
export * from './actions.js';
export * from './events.js';
export { Issue } from './fields.js';
export * from './status.js';
