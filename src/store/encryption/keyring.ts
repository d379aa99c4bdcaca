// The cipher. Nothing else in the inbox encrypts, decrypts or computes a keyed hash.
//
// A ciphertext is:  flags (1 byte) | day (2 bytes) | nonce (12 bytes) | AES-256-GCM output | tag (16 bytes)
// The tag also covers the flags and the day. Stored data has this format, so it must never change.
import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomFillSync, randomUUID } from 'node:crypto';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { UserError } from '../../runtime/user-error.js';

/** What a ciphertext holds. A ciphertext that was made for one purpose cannot be decrypted for another. */
export type Purpose =
  | 'body'
  | 'headers'
  | 'issues'
  | 'message'
  | 'log'
  | 'names'
  | 'unverified body'
  | 'unverified request'
  | 'hashing key';

const ALGORITHM = 'aes-256-gcm';
const KEY_BYTES = 32;
const HEADER_BYTES = 3;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const IS_COMPRESSED = 1;
const DAY_MS = 86_400_000;
// Postgres compresses a plain value from about this size. It cannot compress a ciphertext.
const COMPRESS_FROM_BYTES = 1_800;
// On JSON, this is twice as fast as zlib's fastest level, and its output is smaller than that of Postgres's lz4.
const FASTEST = { params: { [constants.BROTLI_PARAM_QUALITY]: 0 } };

/** A stored value that this process cannot decrypt. Its message names the row, and holds nothing of a payload. */
export class UnreadableError extends UserError {
  override name = 'UnreadableError';
  readonly #brand = true;

  /** For a value that a handler threw. `instanceof` would run the traps of a proxy, and those may throw. */
  static is(thrown: unknown): thrown is UnreadableError {
    return typeof thrown === 'object' && thrown !== null && #brand in thrown;
  }

  /** `missingKeyId` is absent if the process has the key, so that the ciphertext itself is at fault. */
  constructor(
    subject: string,
    readonly missingKeyId?: string,
  ) {
    super(
      missingKeyId
        ? `${subject} is encrypted with the key ${missingKeyId}, which this process lacks. Set that key as ENCRYPTION_KEY_PREVIOUS.`
        : `${subject} cannot be decrypted, because its ciphertext is damaged. Restore it from a backup, or erase it by its id.`,
    );
  }
}

const derive = (key: Buffer, info: string, bytes: number) =>
  Buffer.from(hkdfSync('sha256', key, '', `webhook-inbox ${info}`, bytes));

// Each call of the random generator costs a third as much as encrypting a short text. So nonces are drawn in bulk.
const nonces = Buffer.alloc(NONCE_BYTES * 256);
let nextNonce = nonces.length;

function writeNonce(target: Buffer, at: number): void {
  if (nextNonce === nonces.length) {
    randomFillSync(nonces);
    nextNonce = 0;
  }
  nextNonce += nonces.copy(target, at, nextNonce, nextNonce + NONCE_BYTES);
}

/** One of the operator's encryption keys. */
export class EncryptionKey {
  /** Names the key in rows and messages. It tells nothing about the key. */
  readonly id: string;
  readonly #bytes: Buffer;
  readonly #derived = new Map<string, Buffer>();

  constructor(base64: string) {
    this.#bytes = Buffer.from(base64, 'base64');
    this.id = derive(this.#bytes, 'key id', 4).toString('hex');
  }

  /**
   * With random nonces, one AES key may encrypt at most 2^32 messages. Each purpose gets a new AES key each day, so that
   * limit is 49,000 messages a second.
   */
  #keyFor(purpose: Purpose, day: number): Buffer {
    const info = `${purpose} ${day}`;
    let key = this.#derived.get(info);
    if (!key) {
      key = derive(this.#bytes, info, KEY_BYTES);
      this.#derived.set(info, key);
    }
    return key;
  }

  encrypt(purpose: Purpose, plain: Buffer): Buffer {
    // Anyone can post an unverified body, so it must cost as little work as possible.
    const packed =
      plain.length >= COMPRESS_FROM_BYTES && purpose !== 'unverified body' ? brotliCompressSync(plain, FASTEST) : plain;
    const isCompressed = packed.length < plain.length;
    const day = Math.floor(Date.now() / DAY_MS) % 2 ** 16;
    const start = Buffer.allocUnsafe(HEADER_BYTES + NONCE_BYTES);
    start[0] = isCompressed ? IS_COMPRESSED : 0;
    start.writeUInt16BE(day, 1);
    writeNonce(start, HEADER_BYTES);
    const cipher = createCipheriv(ALGORITHM, this.#keyFor(purpose, day), start.subarray(HEADER_BYTES));
    cipher.setAAD(start.subarray(0, HEADER_BYTES));
    return Buffer.concat([start, cipher.update(isCompressed ? packed : plain), cipher.final(), cipher.getAuthTag()]);
  }

  /** `subject` names the value in an error, as in "The body of 17". */
  decrypt(purpose: Purpose, stored: Buffer, subject: string): Buffer {
    try {
      const nonce = stored.subarray(HEADER_BYTES, HEADER_BYTES + NONCE_BYTES);
      const key = this.#keyFor(purpose, stored.readUInt16BE(1));
      const decipher = createDecipheriv(ALGORITHM, key, nonce, { authTagLength: TAG_BYTES });
      decipher.setAAD(stored.subarray(0, HEADER_BYTES)).setAuthTag(stored.subarray(-TAG_BYTES));
      const packed = decipher.update(stored.subarray(HEADER_BYTES + NONCE_BYTES, -TAG_BYTES));
      decipher.final();
      return stored[0] === IS_COMPRESSED ? brotliDecompressSync(packed) : packed;
    } catch {
      throw new UnreadableError(subject);
    }
  }
}

export interface KeySettings {
  encryptionKey?: string | undefined;
  encryptionKeyPrevious?: string | undefined;
}

/** The encryption keys of one process. Without any key, the process stores and reads plain values. */
export class Keyring {
  /** The key that new values are encrypted with. */
  readonly current: EncryptionKey | undefined;
  /** By id, the current key first. */
  readonly keys = new Map<string, EncryptionKey>();
  /**
   * A random key that all processes of a database share. It is stored encrypted, and outlives a rotation. It is set once
   * it has been read from the database.
   */
  hashingKey: Buffer | undefined;
  /** Tells this process's rows in the table `encryption_keys` from those of other processes. */
  readonly process = randomUUID();

  constructor({ encryptionKey, encryptionKeyPrevious }: KeySettings = {}) {
    const [current, previous] = [encryptionKey, encryptionKeyPrevious].map((text) =>
      text ? new EncryptionKey(text) : undefined,
    );
    this.current = current;
    for (const key of [current, previous]) if (key) this.keys.set(key.id, key);
  }

  decrypt(keyId: string, purpose: Purpose, stored: Buffer, subject: string): Buffer {
    const key = this.keys.get(keyId);
    if (!key) throw new UnreadableError(subject, keyId);
    return key.decrypt(purpose, stored, subject);
  }

  /** A hash, as hex, that nobody without a key can use to test a guess. */
  keyedHash(value: string | Buffer): string {
    if (!this.hashingKey) throw new Error('The hashing key has not been read from the database.');
    return createHmac('sha256', this.hashingKey).update(value).digest('hex');
  }
}
