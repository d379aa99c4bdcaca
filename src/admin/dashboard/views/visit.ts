import { createContext } from 'preact';
import { useContext } from 'preact/hooks';

interface VisitDetails {
  url: URL;
  /** Absent before sign-in. */
  csrf?: string | undefined;
  notice?: string | undefined;
}

export const Visit = createContext<VisitDetails>({ url: new URL('http://dashboard/') });

export const useVisit = () => useContext(Visit);

export const linkTo = (path: string, query: Record<string, string>) => `${path}?${new URLSearchParams(query)}`;

/** A path within the dashboard, whatever a form claimed. */
export const ownPath = (path: unknown) => (typeof path === 'string' && /^\/(?![/\\])\S*$/.test(path) ? path : '/');
