import type { Receiver } from '../intake/receiver.js';
import { bodyOf, sampleOf, signedRequest, sourceOf } from '../sources/compose.js';
import type { Issue } from '../sources/interpret.js';
import { type Keys, makeKey } from '../sources/keys.js';
import type { SourceRegistry } from '../sources/registry.js';

/** What the test inbox did with a delivery. */
export interface TestAnswer {
  /**
   * `accepted` if the delivery became an event. `duplicate` if its dedupe key is known. `held` if it failed its schema.
   */
  status: 'accepted' | 'duplicate' | 'held';
  /** For a held delivery, what the schema found wrong, each with a `path` and a `message`. */
  issues?: Issue[];
}

/** For the schemes that sign the address. */
export const PUBLIC_URL = 'https://inbox.test';

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** Objects merge, and anything else replaces. `undefined` removes a field once the result is JSON. */
export function withChanges(sample: unknown, changes: unknown): unknown {
  if (!isRecord(sample) || !isRecord(changes)) return changes;
  const changed = Object.entries(changes).map(([name, value]) => [name, withChanges(sample[name], value)]);
  return { ...sample, ...Object.fromEntries(changed) };
}

/** Plays the sender of every source, with keys of its own making. */
export class TestSender {
  readonly #registry: SourceRegistry;
  readonly keys: Keys;

  constructor(registry: SourceRegistry) {
    this.#registry = registry;
    this.keys = new Map([...registry].map(([name, source]) => [name, [makeKey(source)]]));
  }

  sampleBody(type: string, changes: object | undefined): Buffer {
    const sample = sampleOf(this.#registry, type);
    return bodyOf(sourceOf(this.#registry, type).source, changes ? withChanges(sample, changes) : sample);
  }

  /** `type` is a source, or `source:event` for a sender that names the event in a header. */
  async send(
    receiver: Receiver,
    type: string,
    body: Buffer,
    extra: Record<string, string> = {},
    query: Record<string, string> = {},
  ): Promise<TestAnswer> {
    const { name, source } = sourceOf(this.#registry, type);
    const path = `/webhooks/${name}`;
    const { headers, urlSuffix, token } = signedRequest(source, this.keys.get(name)?.[0] as string, body, {
      url: PUBLIC_URL + path,
      query: String(new URLSearchParams(query)),
      event: type.slice(name.length + 1),
      headers: Object.fromEntries(new Headers(extra)),
    });
    const answer = await receiver.receive({
      source: name,
      path: path + urlSuffix,
      token,
      headers: Object.fromEntries(new Headers(headers)),
      readBody: async () => body,
    });
    if (answer.kept) return { ...answer.kept };
    const what = answer.status < 300 ? 'taken for a handshake, and answered' : 'refused';
    throw new Error(`The delivery was ${what} with ${answer.status}: ${answer.body}`);
  }
}
