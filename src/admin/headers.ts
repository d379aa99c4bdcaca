import type { RequestHandler } from 'express';
import helmet from 'helmet';

// The dashboard has no scripts at all, so none could run even if a payload did reach a page as markup.
// There is no `form-action`, because browsers apply it to redirects too. It would silently stop every button when a host
// app or a proxy sends the user to a sign-in page on another origin.
const POLICY = {
  defaultSrc: ["'none'"],
  styleSrc: ["'self'"],
  imgSrc: ["'self'"],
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
