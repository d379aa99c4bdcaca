import type { Sql } from '../../store/db/database.js';
import { type EventRecord, type JobRecord, readEvents, readJobs } from '../../store/reports/records.js';

export interface EventSummary extends EventRecord {
  jobs: JobRecord[];
}

/** These events with their jobs, newest first. */
export async function summarise(sql: Sql, ids: string[]): Promise<EventSummary[]> {
  if (ids.length === 0) return [];
  const events = new Map<string, EventSummary>();
  for (const event of await readEvents(sql, ids)) events.set(event.id, { ...event, jobs: [] });
  for (const job of await readJobs(sql, ids)) events.get(job.eventId)?.jobs.push(job);
  return [...events.values()];
}
