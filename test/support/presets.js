import { generateKeyPairSync } from 'node:crypto';
import * as inbox from 'webhook-inbox';
import { bodyOf, signedRequest } from '../../src/sources/compose.ts';
import { makeKey } from '../../src/sources/keys.ts';
import { PRESETS } from '../../src/sources/presets/catalog.ts';

const exported = { ...inbox };

export const PUBLIC_URL = 'https://hooks.example.com';

export const presets = Object.fromEntries(PRESETS.map(({ name, secretEnv }) => [name, exported[name]({ secretEnv })]));

/** `keys` as the inbox is given them, and `signingKeys` as the senders hold them. */
export function newKeys() {
  const signingKeys = Object.fromEntries(Object.entries(presets).map(([name, source]) => [name, makeKey(source)]));
  const { privateKey, publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return {
    signingKeys: { ...signingKeys, sendgrid: privateKey.export({ type: 'pkcs8', format: 'pem' }) },
    keys: { ...signingKeys, sendgrid: publicKey.export({ type: 'spki', format: 'der' }).toString('base64') },
  };
}

/** A request as the inbox's own `send` would make it. */
export function requestOf(type, key, { payload, headers, query, source = presets[type.split(':')[0]] } = {}) {
  const [name, event] = type.split(':');
  const body = typeof payload === 'string' ? Buffer.from(payload) : bodyOf(source, payload ?? source.sample(event));
  const path = `/webhooks/${name}`;
  const signed = signedRequest(source, key, body, { url: PUBLIC_URL + path, event, headers, query });
  return { path: path + signed.urlSuffix, headers: signed.headers, body };
}

export async function deliver(url, { path, headers, body, method = 'POST' }) {
  const response = await fetch(url + path, { method, headers, body });
  const text = await response.text();
  const json = response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : {};
  const outcome = response.headers.get('webhook-inbox-status') ?? json.status ?? json.error?.code;
  return { status: response.status, headers: response.headers, text, outcome };
}
