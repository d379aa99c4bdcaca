import type * as z from 'zod';
import { formatAge, formatCount, formatIssue, formatSize, formatTime } from '../../admin/format.js';
import { describeJobState, describeRemoval } from '../../admin/format-timeline.js';
import { describeAudit } from '../../admin/format-verbs.js';
import type * as wire from '../../admin/wire/index.js';
import { type ListOptions, list } from '../client/listing.js';

const withKey = (name: string, key: string | null) => (key ? `${name} (key ${key})` : name);

export function events(options: ListOptions): Promise<void> {
  return list<z.output<typeof wire.Event>>('/events', 'events', options, {
    ID: ({ id }) => id,
    RECEIVED: ({ receivedAt }) => formatTime(receivedAt),
    TYPE: ({ type, key }) => withKey(type, key),
    SIZE: ({ size, erasedBy }) => (erasedBy ? describeRemoval(erasedBy) : formatSize(size)),
    FROM: ({ parentId }) => parentId,
    JOBS: ({ jobs }) => jobs.map((job) => `${job.handler}: ${describeJobState(job)}`).join(', ') || 'none',
  });
}

export function jobs(options: ListOptions): Promise<void> {
  return list<z.output<typeof wire.Job>>('/jobs', 'jobs', options, {
    EVENT: ({ eventId }) => eventId,
    TYPE: ({ type, eventKey }) => withKey(type, eventKey),
    HANDLER: ({ handler }) => handler,
    STATE: (job) => describeJobState(job) + (job.wait?.aheadId ? `, behind ${job.wait.aheadId}` : ''),
    ATTEMPTS: ({ attempts }) => attempts,
    'ENDED OR DUE': ({ finishedAt, dueAt }) => {
      const time = finishedAt ?? dueAt;
      return time && formatAge(time);
    },
    'LAST ERROR': ({ error, message }) => (message ? `${error}: ${message}` : error),
  });
}

export function dead(options: ListOptions): Promise<void> {
  return list<z.output<typeof wire.DeadGroup>>('/dead', 'dead jobs', options, {
    JOBS: ({ count }) => formatCount(count),
    HANDLER: ({ handler }) => handler,
    'LAST DIED': ({ lastDiedAt }) => formatAge(lastDiedAt),
    'LATEST EVENT': ({ latestEventId, latestEventKey }) => withKey(latestEventId, latestEventKey),
    ERROR: ({ error }) => error,
    MESSAGE: ({ message }) => message,
  });
}

export function held(options: ListOptions): Promise<void> {
  return list<z.output<typeof wire.Held>>('/held', 'held deliveries', options, {
    ID: ({ id }) => id,
    RECEIVED: ({ receivedAt }) => formatTime(receivedAt),
    SOURCE: ({ source, key }) => withKey(source, key),
    KIND: ({ reason }) => reason,
    DETAIL: ({ originalId, issues }) =>
      originalId
        ? `differs from event ${originalId}`
        : issues && (issues.map(formatIssue).join('; ') || 'valid at the last check'),
  });
}

export function audit(options: ListOptions): Promise<void> {
  return list<z.output<typeof wire.Action>>('/audit', 'actions on record', options, {
    WHEN: ({ at }) => formatTime(at),
    WHO: ({ actor }) => actor,
    WHAT: describeAudit,
    FILTER: ({ filter }) =>
      Object.entries(filter)
        .map(([name, value]) => `${name}=${value}`)
        .join(' ') || null,
    WHY: ({ reason }) => reason,
  });
}
