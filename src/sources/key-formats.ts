import {
  createPrivateKey,
  createPublicKey,
  createSecretKey,
  generateKeyPairSync,
  type KeyObject,
  randomBytes,
} from 'node:crypto';

/** How a sender writes its signing key, for a form that `text`, `base64`, `hex`, `ecdsa` and `ed25519` do not cover. */
export interface KeyFormat {
  /** Describes a right key, for the error about a wrong one. It completes the sentence "MY_KEY must be …". */
  form: string;
  /** Returns the key that this text stands for. If the text is no such key, it returns nothing or throws. */
  decode(text: string): KeyObject | undefined;
  /**
   * Returns the text of a new key that can sign, for tests and the embedded database. For a key pair, that is the
   * private key.
   */
  make(): string;
}

const MIN_SECRET_BYTES = 16;
const ED25519_KEY_BYTES = 32;

const secret = (bytes: Buffer) => (bytes.length >= MIN_SECRET_BYTES ? createSecretKey(bytes) : undefined);

/** Gives no bytes for text that is not base64. `Buffer.from` alone would skip the wrong characters. */
export const fromBase64 = (text: string): Buffer => Buffer.from(/^[\w+/-]*={0,2}$/.test(text) ? text : '', 'base64');

function keyOfPair(text: string, type: 'ec' | 'ed25519'): KeyObject | undefined {
  // A PEM file's lines may have been joined by spaces or "\n" to fit a variable.
  const bare = text.replace(/-----[A-Z ]+-----|\\n|\s/g, '');
  const der = /^[0-9a-f]{64}$/i.test(bare) ? Buffer.from(bare, 'hex') : fromBase64(bare);
  let key: KeyObject;
  if (der.length === ED25519_KEY_BYTES) {
    key = createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x: der.toString('base64url') }, format: 'jwk' });
  } else if (text.includes('PRIVATE KEY')) key = createPrivateKey({ key: der, format: 'der', type: 'pkcs8' });
  else key = createPublicKey({ key: der, format: 'der', type: 'spki' });
  return key.asymmetricKeyType === type ? key : undefined;
}

const pemOf = ({ privateKey }: { privateKey: KeyObject }) =>
  String(privateKey.export({ type: 'pkcs8', format: 'pem' })).replaceAll('\n', '');

export const KEY_FORMATS = {
  text: {
    form: 'text',
    decode: (text) => createSecretKey(text, 'utf8'),
    make: () => randomBytes(24).toString('hex'),
  },
  base64: {
    form: `base64, of at least ${MIN_SECRET_BYTES} bytes`,
    decode: (text) => secret(fromBase64(text)),
    make: () => randomBytes(24).toString('base64'),
  },
  hex: {
    form: `hex, of at least ${MIN_SECRET_BYTES} bytes`,
    decode: (text) => (/^([0-9a-f]{2})+$/i.test(text) ? secret(Buffer.from(text, 'hex')) : undefined),
    make: () => randomBytes(24).toString('hex'),
  },
  ecdsa: {
    form: 'an ECDSA public key, as PEM or base64',
    decode: (text) => keyOfPair(text, 'ec'),
    make: () => pemOf(generateKeyPairSync('ec', { namedCurve: 'P-256' })),
  },
  ed25519: {
    form: 'an Ed25519 public key, as PEM, base64 or hex',
    decode: (text) => keyOfPair(text, 'ed25519'),
    make: () => pemOf(generateKeyPairSync('ed25519')),
  },
} satisfies Record<string, KeyFormat>;

export type KeyFormatName = keyof typeof KEY_FORMATS;

export const KEY_FORMAT_NAMES = Object.keys(KEY_FORMATS) as KeyFormatName[];

export const keyFormatOf = (format: KeyFormatName | KeyFormat = 'text'): KeyFormat =>
  typeof format === 'string' ? KEY_FORMATS[format] : format;

export function decodeKey(format: KeyFormatName | KeyFormat | undefined, text: string): KeyObject | undefined {
  try {
    return keyFormatOf(format).decode(text);
  } catch {
    // The error may quote the key.
    return undefined;
  }
}
