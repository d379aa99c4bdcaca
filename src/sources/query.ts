// A signed query is stored inside a delivery's headers, so that it is kept, exported and erased together with them.
import querystring from 'node:querystring';
import type { Headers } from './signature.js';

/** A URL's parsed query. A value is a string, or a list of strings if its name occurs several times. */
export type Query = Readonly<Record<string, string | string[] | undefined>>;

/** No HTTP header can have this name, so a request cannot supply an unsigned query under it. */
export const STORED_QUERY = '?query';

/** The text after the `?` of a URL or path. */
export const queryTextOf = (url: string): string => /\?(.*)/s.exec(url)?.[1] ?? '';

/** Node's default would silently drop every name after the first 1,000. */
export const parseQuery = (text: string) => ({ ...querystring.parse(text, '&', '=', { maxKeys: 0 }) });

export function withStoredQuery(headers: Headers, path: string | undefined): Headers {
  const text = queryTextOf(path ?? '');
  return text ? { ...headers, [STORED_QUERY]: text } : headers;
}

/** Separates stored headers into the real headers and the query. Both are new objects. */
export function splitStoredHeaders(stored: Headers | undefined): { headers: Headers; query: Query } {
  if (stored?.[STORED_QUERY] === undefined) return { headers: { ...stored }, query: {} };
  const { [STORED_QUERY]: text, ...headers } = stored;
  return { headers, query: parseQuery(text) };
}
