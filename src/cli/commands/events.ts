import { formatSize, formatTime } from '../../admin/format.js';
import type { EventSummary } from '../../admin/operations/events.js';
import { type ListOptions, list } from '../client/listing.js';

export function events(options: ListOptions): Promise<void> {
  return list<EventSummary>('/events', 'events', options, {
    ID: ({ id }) => id,
    RECEIVED: ({ receivedAt }) => formatTime(receivedAt),
    TYPE: ({ type }) => type,
    SIZE: ({ size, erasedBy }) => (erasedBy ? 'erased' : formatSize(size)),
    JOBS: ({ jobs }) => jobs.map(({ handler, state }) => `${handler}: ${state}`).join(', ') || 'none',
  });
}
