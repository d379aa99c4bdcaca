import { unescape as decode } from 'node:querystring';

/** Where a request's path leads. */
export interface Destination {
  source: string;
  /** The rest of the path after the source's name. */
  token: string | undefined;
  /** Whether the path starts with `/webhooks/`, as every URL that we publish does. */
  usual: boolean;
}

const FOLDER = /^webhooks?$/i;
const MAX_SHOWN_SEGMENTS = 4;
// Well below the 32 characters of a token.
const MAX_SHOWN_LENGTH = 20;

/** Drops empty segments, and the white space that comes along when a URL is pasted. */
function segmentsOf(path: string): string[] {
  return path
    .split('/')
    .map((segment) => decode(segment).trim())
    .filter(Boolean);
}

/** Returns a function that finds the one source that a path can mean, if there is one. */
export function addressReader(names: Iterable<string>): (path: string) => Destination | undefined {
  const all = [...names];
  const exact = new Map(all.map((source) => [`/webhooks/${source}`, { source, token: undefined, usual: true }]));

  function sourceNamed(segment = ''): string | undefined {
    const name = /^[\w-]+(?=[.,;"'>)\u200b]*$)/.exec(segment)?.[0];
    const alike = all.filter((source) => source.toLowerCase() === name?.toLowerCase());
    return alike.length === 1 ? alike[0] : alike.find((source) => source === name);
  }

  function search(path: string): Destination | undefined {
    const segments = segmentsOf(path);
    const at = segments.findLastIndex((segment, n) => FOLDER.test(segments[n - 1] ?? '') && sourceNamed(segment));
    const source = sourceNamed(segments[at]);
    if (!source) return undefined;
    const usual = at === 1 && segments[0]?.length === 'webhooks'.length;
    return { source, token: segments.slice(at + 1).join('/') || undefined, usual };
  }

  return (path) => exact.get(path) ?? search(path);
}

/** A path as an operator may see it: short, in plain characters, and cut off before anything that may be a token. */
export function shownPath(path: string, isSource: (name: string) => boolean): string {
  const segments = path.split('/').filter(Boolean);
  const end = segments.findIndex(
    (segment, n) =>
      n === MAX_SHOWN_SEGMENTS ||
      segment.length > MAX_SHOWN_LENGTH ||
      FOLDER.test(segments[n - 2] ?? '') ||
      isSource(segments[n - 1] ?? ''),
  );
  const shown = segments.slice(0, end < 0 ? undefined : end).map((segment) => segment.replace(/[^\w.~%-]/g, '?'));
  return `/${[...shown, ...(end < 0 ? [] : ['…'])].join('/')}`;
}
