import { type EventRecord, type JobRecord, readEvents, readJobs } from '../../store/reports/records.js';
import type { Admin } from './context.js';

export interface EventSummary extends EventRecord {
  jobs: JobRecord[];
}

/** These events with their jobs, newest first. */
export async function summarise({ database }: Admin, ids: string[]): Promise<EventSummary[]> {
  if (ids.length === 0) return [];
  const events = new Map<string, EventSummary>();
  for (const event of await readEvents(database.admin, ids)) events.set(event.id, { ...event, jobs: [] });
  for (const job of await readJobs(database.admin, ids)) events.get(job.eventId)?.jobs.push(job);
  return [...events.values()];
}
