// What the admin API sends, and so all that its clients may rely on. Times are ISO strings.
import type { intakeNotices } from './intake-notices.js';

export interface Page<Item> {
  items: Item[];
  nextCursor: string | null;
  searchedBackTo?: string;
}

export interface Job {
  eventId: string;
  handler: string;
  type: string;
  state: 'scheduled' | 'pending' | 'running' | 'done' | 'dead' | 'cancelled' | 'dismissed' | 'missed';
  attempts: number;
  replayable: boolean;
  dueAt: string | null;
  finishedAt: string | null;
  error: string | null;
  message: string | null;
}

export interface Event {
  id: string;
  source: string;
  type: string;
  dedupeKey: string;
  receivedAt: string;
  size: number;
  erasedBy: 'retention' | 'operator' | null;
  parentId: string | null;
  notBefore: string | null;
  jobs: Job[];
}

export interface EventDetail extends Event {
  headers: Record<string, string | undefined>;
  attempts: {
    handler: string;
    attempt: number;
    outcome: string;
    finishedAt: string;
    error: string | null;
    message: string | null;
  }[];
  groups: { kind: string; groupId: string; received: number; total: number }[];
  conflictIds: string[];
  childIds: string[];
  childCount: number;
  actions: Action[];
  subject: { kind: 'group' | 'event' | 'held'; id: string } | null;
}

export interface Held {
  id: string;
  source: string;
  reason: 'invalid' | 'conflict';
  state: 'held' | 'dismissed' | 'released' | 'erased';
  receivedAt: string;
  size: number;
  issues: { path: string; message: string }[];
  originalId: string | null;
  releasedAs: string | null;
  parentId: string | null;
}

export type Release =
  { status: 'accepted' | 'duplicate' | 'conflict'; eventId: string } | { status: 'held'; issues: Held['issues'] };

export interface Action {
  id: string;
  at: string;
  actor: string;
  action: string;
  handler: string | null;
  filter: Record<string, string>;
  reason: string | null;
  count: number;
  finished: boolean;
}

export interface DeadGroup {
  handler: string;
  error: string;
  message: string;
  messageHash: string;
  count: number;
  latestEventId: string;
  lastDiedAt: string;
}

export interface Status {
  handlers: {
    name: string;
    processes: number;
    paused: boolean;
    pausedUntil: string | null;
    rateLimit: { max: number; perMs: number } | null;
    rateLimited: boolean;
    scheduled: number;
    pending: number;
    running: number;
    dead: number;
    unserved: number;
    oldestPendingAt: string | null;
  }[];
  sources: {
    name: string;
    off: boolean;
    lastAcceptedAt: string | null;
    held: number;
    accepted: number;
    refusals: Record<string, number>;
  }[];
  intake: Parameters<typeof intakeNotices>[0];
  awaitingHandlersSince: string | null;
}

export interface HandlerChange {
  handler: string;
  paused?: boolean;
  cancelled?: number;
}
