import { formatAge } from '../../admin/format.js';
import type { JobRecord } from '../../store/reports/records.js';
import { type ListOptions, list } from '../client/listing.js';

export function jobs(options: ListOptions): Promise<void> {
  return list<JobRecord>('/jobs', 'jobs', options, {
    EVENT: ({ eventId }) => eventId,
    TYPE: ({ type }) => type,
    HANDLER: ({ handler }) => handler,
    STATE: ({ state }) => state,
    ATTEMPTS: ({ attempts }) => attempts,
    'ENDED OR DUE': ({ finishedAt, dueAt }) => {
      const time = finishedAt ?? dueAt;
      return time && formatAge(time);
    },
    'LAST ERROR': ({ error, message }) => (message ? `${error}: ${message}` : error),
  });
}
