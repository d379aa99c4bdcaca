import type { Sql } from '../store/db/database.js';
import { MAX_WRONG_PATHS, recordWrongPaths, type WrongPathCount } from '../store/events/activity.js';
import type { HttpRequest } from './http/request.js';

const SIGNATURE_HEADER = /signature|hmac/;

/** Counts the requests that are posted to paths that name no source. */
export class WrongPaths {
  #unsaved = new Map<string, WrongPathCount>();

  /** Returns whether the request looks like a delivery. Other requests, such as most scanners', are not counted. */
  add(path: string, { method, headers }: HttpRequest): boolean {
    const signed = Object.keys(headers).some((name) => SIGNATURE_HEADER.test(name));
    if (method !== 'POST' || !(signed || headers['content-type']?.includes('json'))) return false;
    const seen = this.#unsaved.get(path) ?? { path, count: 0, signed };
    seen.count++;
    seen.signed ||= signed;
    // Signed requests get twice the room, so unsigned requests cannot crowd them out.
    if (this.#unsaved.size < MAX_WRONG_PATHS * (signed ? 2 : 1)) this.#unsaved.set(path, seen);
    return true;
  }

  async save(sql: Sql): Promise<void> {
    const paths = [...this.#unsaved.values()];
    this.#unsaved = new Map();
    if (paths.length > 0) await recordWrongPaths(sql, paths);
  }
}
