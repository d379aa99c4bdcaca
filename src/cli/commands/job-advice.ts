// For a command that was given an event's id: what the event's jobs are doing, and which command would run each.
import { commandLine } from '../../admin/command-line.js';
import { formatAge } from '../../admin/format.js';
import type { Received } from '../../admin/sent.js';
import type * as wire from '../../admin/wire/index.js';
import { UserError } from '../../runtime/user-error.js';
import type { AdminClient } from '../client/admin-client.js';

type Job = Received<typeof wire.Job>;

const listJobs = async (client: AdminClient, filter: Record<string, string>) =>
  (await client.get<{ items: Job[] }>('/jobs', { ...filter, limit: '1000' })).items;

/** The event's jobs, and its missed jobs, which the service lists only for one handler at a time. */
export async function jobsOfEvent(client: AdminClient, id: string): Promise<Job[]> {
  const jobs = await listJobs(client, { id });
  const { handlers } = await client.get<Received<typeof wire.Status>>('/status');
  for (const { name: handler } of handlers)
    if (!jobs.some((job) => job.handler === handler))
      jobs.push(...(await listJobs(client, { id, handler, state: 'missed' })));
  return jobs.sort((a, b) => a.handler.localeCompare(b.handler));
}

/** `isOnly` says that the event has no other job, so that the command needs no handler's name. */
function adviceFor(job: Job, isOnly: boolean): string {
  const { eventId, handler, state, dueAt, attempts, erased, replayable } = job;
  const command = (verb: string, ...options: string[]) =>
    commandLine(verb, eventId, ...options, ...(isOnly ? [] : ['--handler', handler]));
  const is = `The job of ${handler} is ${state}.`;
  if (state === 'running') return `${is} Wait until it ends.`;
  if (state === 'pending' || state === 'scheduled') {
    if (!dueAt || Date.parse(dueAt) <= Date.now())
      return `${is} It is due already. To see why it waits: ${commandLine('status')}`;
    const next = attempts > 0 ? 'Its next attempt is' : 'It is due';
    return `${is} ${next} ${formatAge(dueAt)}.\nTo run it now: ${command('retry')}`;
  }
  if (erased) return `${is} It cannot run again, because its event's body is erased.`;
  if (state === 'done' && !replayable) return `${is} It never runs again, because its handler has replayable: false.`;
  const options = state === 'dead' ? [] : ['--state', state];
  return `${is}\nTo run it${state === 'missed' ? '' : ' again'}: ${command('replay', ...options)}`;
}

export const adviceForAll = (jobs: Job[]) => jobs.map((job) => adviceFor(job, jobs.length === 1)).join('\n');

/** A replay of done or missed jobs needs a handler. This finds the handler, if the event has only one such job. */
export async function onlyHandlerOf(client: AdminClient, id: string, state: string): Promise<string | undefined> {
  const jobs = (await jobsOfEvent(client, id)).filter((job) => job.state === state);
  if (jobs.length <= 1) return jobs[0]?.handler;
  throw new UserError(`Event ${id} has several ${state} jobs. Choose one with --handler.\n${adviceForAll(jobs)}`);
}
