import { createSecretKey, type KeyObject } from 'node:crypto';
import type { Catalog } from '../sources/catalog.js';
import { type Interpreter, interpreterFor } from '../sources/interpret.js';
import { type Headers, isSignedWith, type SignatureScheme } from '../sources/signature.js';
import { messageOf } from '../user-error.js';
import {
  ACCEPTED,
  type Answer,
  BROKEN,
  DUPLICATE,
  MISMATCH,
  OVERLOADED,
  Refusal,
  UNAVAILABLE,
  UNKNOWN_SOURCE,
} from './answers.js';
import type { Commits } from './commits.js';
import { NO_SOURCE, type Tally } from './tally.js';

/** Signing keys by the name of their source, the current one first. */
export type Keys = ReadonlyMap<string, readonly string[]>;

export interface Incoming {
  source: string;
  headers: Headers;
  /** Why it can be refused on its headers alone, if it can. */
  objection?: Refusal | undefined;
  readBody(): Promise<Buffer | Refusal>;
}

interface Entrance {
  scheme: SignatureScheme;
  keys: KeyObject[];
  interpret: Interpreter;
}

/** Takes a delivery from its headers to its answer: verify, interpret, commit. */
export class Receiver {
  readonly #entrances = new Map<string, Entrance>();
  readonly #commits: Commits;
  readonly #tally: Tally;

  constructor(catalog: Catalog, keys: Keys, commits: Commits, tally: Tally) {
    this.#commits = commits;
    this.#tally = tally;
    for (const [name, source] of catalog) {
      this.#entrances.set(name, {
        scheme: source.signature,
        keys: (keys.get(name) ?? []).map((key) => createSecretKey(key, 'utf8')),
        interpret: interpreterFor(name, source),
      });
    }
  }

  async receive({ source, headers, objection, readBody }: Incoming): Promise<Answer> {
    const entrance = this.#entrances.get(source);
    if (!entrance?.keys.length) return this.#refuse(entrance ? source : NO_SOURCE, UNKNOWN_SOURCE);
    if (objection) return this.#refuse(source, objection);

    let failure = BROKEN;
    try {
      const signature = entrance.scheme.read(headers);
      if ('problem' in signature)
        return this.#refuse(source, new Refusal(401, `signature_${signature.problem}`, signature.message));
      const body = await readBody();
      if (body instanceof Refusal) return this.#refuse(source, body);
      if (!entrance.keys.some((key) => isSignedWith(key, body, signature))) return this.#refuse(source, MISMATCH);
      if (!this.#commits.hasRoomFor(body.length)) return this.#refuse(source, OVERLOADED);

      const delivery = { source, body, meaning: entrance.interpret(body, headers) };
      failure = UNAVAILABLE;
      const receipt = await this.#commits.add(delivery);
      this.#tally.kept(delivery, receipt);
      if (!('issues' in delivery.meaning)) return receipt.status === 'accepted' ? ACCEPTED : DUPLICATE;
      return { status: 202, body: JSON.stringify({ status: 'held', issues: delivery.meaning.issues }) };
    } catch (error) {
      return this.#refuse(source, failure, messageOf(error));
    }
  }

  #refuse(source: string, refusal: Refusal, cause?: string): Refusal {
    this.#tally.refused(source, refusal, cause);
    return refusal;
  }
}
