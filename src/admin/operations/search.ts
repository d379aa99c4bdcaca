import type { Sql } from '../../store/db/database.js';
import { timeOf } from '../../store/db/ids.js';
import { toStored } from '../../store/db/text.js';
import { type Position, type Scope, searchBodies, stretchFrom } from '../../store/reports/listings.js';
import { type Filter, toCursor, toScope } from './filter.js';

// No index finds text in bodies, or events that lack a job. So a search reads events, newest first, for this long, and
// then says where it stopped.
const SEARCH_MS = 2_000;
const EVENTS_PER_STRETCH = 10_000;
const BODIES_PER_READ = 1_000;
const BYTES_PER_READ = 32 * 2 ** 20;

export interface Page<Item> {
  items: Item[];
  /** Pass it as `cursor` to go on. Null at the end. */
  nextCursor: string | null;
  /** Set when a search ran out of time: events older than this have not been read. */
  searchedBackTo?: Date;
}

export type Finder = (sql: Sql, scope: Scope, limit: number) => Promise<Position[]>;

/** The ways in which senders' JSON libraries write this text, with accents composed or apart. */
function spellingsOf(text: string): Buffer[] {
  const escaped = [text.normalize('NFC'), text.normalize('NFD'), text].map(toStored);
  const hex = (character: string) => character.charCodeAt(0).toString(16).padStart(4, '0');
  const coded = escaped.flatMap((each) => [
    each,
    each.replace(/[\u0080-\uffff]/g, (character) => `\\u${hex(character)}`),
    each.replace(/[\u0080-\uffff]/g, (character) => `\\u${hex(character).toUpperCase()}`),
    each.replace(/[<>&]/g, (character) => `\\u${hex(character)}`),
  ]);
  const spellings = new Set([text, ...coded, ...coded.map((each) => each.replaceAll('/', '\\/'))]);
  return [...spellings].map((spelling) => Buffer.from(spelling));
}

async function search(
  sql: Sql,
  find: Finder,
  scope: Scope,
  text: string | undefined,
  limit: number,
): Promise<Page<Position>> {
  const needles = text && spellingsOf(text);
  const wanted = needles ? BODIES_PER_READ : limit + 1;
  const endsAt = Date.now() + SEARCH_MS;
  const items: Position[] = [];
  do {
    const fromId = scope.state === 'missed' ? await stretchFrom(sql, scope, EVENTS_PER_STRETCH) : scope.fromId;
    const candidates = await find(sql, { ...scope, fromId }, wanted);
    const ids = candidates.map(({ id }) => id);
    const matches = needles ? await searchBodies(sql, ids, needles, BYTES_PER_READ) : ids.map(() => true);
    for (const [index, matched] of matches.entries()) {
      if (matched && items.length === limit) return { items, nextCursor: toCursor(scope.after) };
      scope.after = candidates[index] as Position;
      if (matched) items.push(scope.after);
    }
    const stretchIsDone = candidates.length < wanted && matches.length === candidates.length;
    if (stretchIsDone) {
      if (fromId === scope.fromId) return { items, nextCursor: null };
      scope.after = { id: fromId, handler: '' };
    }
  } while (Date.now() < endsAt);
  return { items, nextCursor: toCursor(scope.after), searchedBackTo: timeOf(scope.after.id) };
}

/** One page of what `find` lists and the filter lets through. */
export async function findPage(sql: Sql, find: Finder, filter: Filter, limit: number): Promise<Page<Position>> {
  const scope = await toScope(sql, filter);
  if (filter.containing || filter.state === 'missed') return search(sql, find, scope, filter.containing, limit);
  const found = await find(sql, scope, limit + 1);
  return {
    items: found.slice(0, limit),
    nextCursor: found.length > limit ? toCursor(found[limit - 1] as Position) : null,
  };
}
