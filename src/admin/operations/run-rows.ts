// Tells which document of a run an emitted event is about. An emit need not name its document: it may carry only an
// invoice number, or have the row's position in its key. So the event is compared with the values in each document's rows.
import { JsonTokens, meaningOf } from '../../sources/json-text.js';

const SEVERAL = -1;
const MAX_DEPTH = 16;
/** A shorter value, such as a quantity, is too often the same by chance. */
const MIN_LENGTH = 3;
const MAX_LENGTH = 1_024;
/** Other values weigh their length, so one of a document's own names outweighs them. */
const NAME_WEIGHT = 1_000;

/** A key is often joined from several values. */
function piecesOf(text: string): string[] {
  if (text.length > MAX_LENGTH) return [];
  return /[/:|#]/.test(text) ? [text, ...text.split(/[/:|#]/)] : [text];
}

/** The values that only one document of a run has. */
export class RunRows {
  readonly #names = new Map<string, number>();
  readonly #values = new Map<string, number>();
  readonly #eventId: string;

  /** `documents` has the ids and file names of each document. */
  constructor(eventId: string, documents: string[][], payload?: unknown) {
    this.#eventId = eventId;
    for (const [document, names] of documents.entries()) for (const name of names) claim(this.#names, name, document);
    this.#findRows(payload, 0);
  }

  /** The one document that this value names, or `SEVERAL`. In a list, each item that names one document is its row. */
  #findRows(value: unknown, depth: number): number | undefined {
    if (typeof value !== 'object') {
      const document = this.#names.get(String(value));
      return document === SEVERAL ? undefined : document;
    }
    let named: number | undefined;
    for (const [position, item] of depth < MAX_DEPTH ? Object.values(value ?? {}).entries() : []) {
      const document = this.#findRows(item, depth + 1);
      if (document === undefined) continue;
      named = (named ?? document) === document ? document : SEVERAL;
      if (document === SEVERAL || !Array.isArray(value) || typeof item !== 'object') continue;
      this.#claimValues(item, document, depth);
      claim(this.#values, `${this.#eventId}/${position}`, document);
    }
    return named;
  }

  #claimValues(value: unknown, document: number, depth: number): void {
    if (typeof value === 'string' || typeof value === 'number') {
      for (const piece of piecesOf(String(value))) if (piece.length >= MIN_LENGTH) claim(this.#values, piece, document);
    } else if (typeof value === 'object' && depth < MAX_DEPTH) {
      for (const item of Object.values(value ?? {})) this.#claimValues(item, document, depth + 1);
    }
  }

  /** How strongly an emitted event points to each document that it points to at all. */
  weigh(key: string, body: string): Map<number, number> {
    const pieces = new Set(piecesOf(key));
    const tokens = new JsonTokens(body);
    for (let first = tokens.next(); first; first = tokens.next()) {
      if (/["\d-]/.test(first)) for (const piece of piecesOf(meaningOf(tokens.token))) pieces.add(piece);
    }
    const weights = new Map<number, number>();
    for (const piece of pieces) {
      const document = this.#names.get(piece) ?? this.#values.get(piece) ?? SEVERAL;
      const weight = this.#names.has(piece) && piece.length >= MIN_LENGTH ? NAME_WEIGHT : piece.length;
      if (document !== SEVERAL) weights.set(document, (weights.get(document) ?? 0) + weight);
    }
    return weights;
  }
}

function claim(owners: Map<string, number>, text: string, document: number): void {
  owners.set(text, (owners.get(text) ?? document) === document ? document : SEVERAL);
}
