import { formatIssue, formatTime } from '../../admin/format.js';
import type { HeldRecord } from '../../store/reports/records.js';
import { type ListOptions, list } from '../client/listing.js';

export function held(options: ListOptions): Promise<void> {
  return list<HeldRecord>('/held', 'held deliveries', options, {
    ID: ({ id }) => id,
    RECEIVED: ({ receivedAt }) => formatTime(receivedAt),
    SOURCE: ({ source }) => source,
    REASON: ({ reason }) => reason,
    DETAIL: ({ originalId, issues }) =>
      originalId ? `differs from event ${originalId}` : issues.map(formatIssue).join('; '),
  });
}
