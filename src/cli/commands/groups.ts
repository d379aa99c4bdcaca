import { formatAge, formatCount, formatTime } from '../../admin/format.js';
import { describeMissing } from '../../admin/format-timeline.js';
import type { Sent } from '../../admin/sent.js';
import type { GroupRecord } from '../../store/reports/groups.js';
import { type ListOptions, list } from '../client/listing.js';
import type { Columns } from '../output.js';

export const groupColumns: Columns<Sent<GroupRecord>> = {
  GROUP: ({ groupId }) => groupId,
  KIND: ({ source, kind }) => `${source} ${kind}`,
  STATE: ({ state, timesOutAt }) => (timesOutAt ? `${state}, times out ${formatAge(timesOutAt)}` : state),
  PARTS: ({ received, total }) => `${formatCount(received)} of ${formatCount(total)}`,
  'LAST PART': ({ lastPartAt }) => formatTime(lastPartAt),
  MISSING: (group) => describeMissing(group) || undefined,
};

export function groups(id: string | undefined, options: ListOptions): Promise<void> {
  return list<GroupRecord>('/groups', 'groups', { ...options, ...(id !== undefined && { id }) }, groupColumns);
}
