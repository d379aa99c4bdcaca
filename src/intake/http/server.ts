import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync, unwatchFile, watchFile } from 'node:fs';
import http, { IncomingMessage, type ServerOptions, ServerResponse } from 'node:http';
import https from 'node:https';

import type { Express } from 'express';
import { messageOf, UserError } from '../../runtime/user-error.js';
import type { Logger } from '../../telemetry/log.js';

// Longer than any load balancer's keep-alive: Google's is 600 s. If we closed first, a request could race with the close.
const KEEP_ALIVE_MS = 620_000;
const HEADERS_MS = 125_000;
const CERTIFICATE_POLL_MS = 2_000;

export interface TlsFiles {
  certFile: string;
  keyFile: string;
}

export function readCertificate({ certFile, keyFile }: TlsFiles): { cert: Buffer; key: Buffer } {
  try {
    const pair = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
    if (!new X509Certificate(pair.cert).checkPrivateKey(createPrivateKey(pair.key)))
      throw new Error('they are not a pair');
    return pair;
  } catch (error) {
    throw new UserError(`TLS_CERT_FILE and TLS_KEY_FILE must be a PEM certificate and its key: ${messageOf(error)}`);
  }
}

export function createPublicServer(app: Express, tls: TlsFiles | undefined, log: Logger): http.Server {
  const options = { ...withPrototypesOf(app), keepAliveTimeout: KEEP_ALIVE_MS, headersTimeout: HEADERS_MS };
  if (!tls) return http.createServer(options, app);

  const server = https.createServer({ ...options, ...readCertificate(tls) }, app);
  const reload = () => {
    try {
      server.setSecureContext(readCertificate(tls));
      log.info('serving the renewed certificate');
    } catch (error) {
      log.error({ cause: messageOf(error) }, 'still serving the old certificate');
    }
  };
  // Unlike `watch`, `watchFile` follows the symbolic links that certbot and Kubernetes swap.
  for (const file of new Set([tls.certFile, tls.keyFile])) {
    watchFile(file, { interval: CERTIFICATE_POLL_MS, persistent: false }, reload);
    server.once('close', () => unwatchFile(file, reload));
  }
  return server;
}

/**
 * Express gives every request and response a new prototype, and V8 then runs all of Node's HTTP code at half speed.
 * These server options create both objects with Express's prototype from the start, so the swap changes nothing.
 */
export function withPrototypesOf(app: Express): ServerOptions {
  class Request extends IncomingMessage {}
  class Response<Incoming extends IncomingMessage> extends ServerResponse<Incoming> {}
  app.request = Object.setPrototypeOf(Request.prototype, app.request);
  app.response = Object.setPrototypeOf(Response.prototype, app.response);
  return { IncomingMessage: Request, ServerResponse: Response as typeof ServerResponse };
}
