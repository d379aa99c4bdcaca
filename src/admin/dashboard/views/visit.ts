import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { type Access, type Actor, may } from '../../access.js';

export interface Notice {
  tone: 'good' | 'warn';
  text: string;
}

interface VisitDetails {
  /** The path that a host app has mounted the dashboard under. `url` and the views' paths leave it out. */
  base: string;
  url: URL;
  /** Absent before sign-in. */
  visitor?: (Actor & { csrf: string; signOutCsrf: string | undefined }) | undefined;
  /** The sections that have nothing to show, by their paths. */
  emptySections?: string[] | undefined;
  notice?: Notice | undefined;
}

export const Visit = createContext<VisitDetails>({ base: '', url: new URL('http://dashboard/') });

export const useVisit = () => useContext(Visit);

/** Whether to offer something that needs this level. It only tidies the page: the routes are what refuse a request. */
export const useMay = (needed: Access) => may(useVisit().visitor, needed);

/** A path on this host, whatever a form claimed. */
export const ownPath = (path: unknown) => (typeof path === 'string' && /^\/(?![/\\])\S*$/.test(path) ? path : '/');

/** What a browser must ask for to get this path of the dashboard. */
export const useAddress = (path: string) => ownPath(useVisit().base + path);

export const pathOf = (url: URL) => url.pathname + url.search;

export type Fields = Record<string, string | null | undefined>;

export const entriesOf = (fields: Fields) =>
  Object.entries(fields).filter((entry): entry is [string, string] => Boolean(entry[1]));

export function linkTo(path: string, query: Fields): string {
  const search = String(new URLSearchParams(entriesOf(query)));
  return search ? `${path}?${search}` : path;
}
