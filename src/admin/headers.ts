import type { RequestHandler } from 'express';
import helmet from 'helmet';

// The dashboard has no scripts at all, so none could run even if a payload did reach a page as markup.
const POLICY = {
  defaultSrc: ["'none'"],
  styleSrc: ["'self'"],
  imgSrc: ["'self'"],
  formAction: ["'self'"],
  baseUri: ["'none'"],
  frameAncestors: ["'none'"],
};

export const protectiveHeaders: RequestHandler[] = [
  helmet({ contentSecurityPolicy: { useDefaults: false, directives: POLICY }, strictTransportSecurity: false }),
  (_request, response, next) => {
    response.set('cache-control', 'no-store');
    // A host app's CORS rules are for its own routes. Here they would let other sites read payloads and forms.
    response.removeHeader('access-control-allow-origin');
    next();
  },
];
