import type * as z from 'zod';
import { formatAge, formatCount, formatIssue, formatSize, formatTime } from '../../admin/format.js';
import { formatLog } from '../../admin/format-log.js';
import {
  describeDescendants,
  describeEraser,
  describeEventState,
  describeJob,
  describeNoJobs,
  describeUncounted,
} from '../../admin/format-timeline.js';
import { describeAudit } from '../../admin/format-verbs.js';
import type { Page } from '../../admin/operations/search.js';
import { readableJson } from '../../admin/readable-json.js';
import type { Received } from '../../admin/sent.js';
import type * as wire from '../../admin/wire/index.js';
import { isJoinEvent } from '../../store/events/app-keys.js';
import { printable } from '../../telemetry/printable.js';
import { AdminClient, ApiError } from '../client/admin-client.js';
import { list } from '../client/listing.js';
import { type Columns, note, type OutputOptions, print, printJson, printTable } from '../output.js';
import { jobLineOf } from './find.js';

type Action = Received<typeof wire.Action>;
type EventDetail = Received<typeof wire.EventDetail>;
type Held = Received<typeof wire.Held>;

const MAX_SHOWN_BYTES = 1_000_000;

function printFacts(facts: Record<string, string | null>): void {
  for (const [name, value] of Object.entries(facts)) if (value) print(`${name.padEnd(12)}${printable(value)}`);
}

function printQuery({ query }: EventDetail | Held): void {
  for (const [name, value] of Object.entries(query ?? {})) printFacts({ Query: `${name}=${value}` });
}

/** Further lines are indented, so that a message cannot pass for another attempt. */
const indented = (text: string) => text.trimEnd().replaceAll('\n', '\n      ');

/** Only the last failure shows its stack and its log, because retries mostly repeat them. `--json` has them all. */
function printAttempt(
  { attempt, outcome, finishedAt, error, message, frames, log }: EventDetail['attempts'][number],
  isLastFailure: boolean,
): void {
  const cause = [error, message].filter(Boolean).join(': ');
  print(indented(`  attempt ${attempt}  ${formatTime(finishedAt)}  ${outcome}  ${cause}`));
  if (!isLastFailure) return;
  for (const frame of frames ?? []) print(indented(`      ${frame}`));
  if (log) print(indented(['    Log:', ...formatLog(log)].join('\n')));
}

const descendantColumns: Columns<Received<typeof wire.Event>> = {
  EVENT: ({ id }) => id,
  TYPE: ({ type }) => type,
  KEY: ({ key }) => key,
  JOBS: ({ jobs, erasedBy }) => jobs.map(jobLineOf).join('; ') || describeNoJobs(erasedBy),
};

function printDescendants(event: EventDetail): void {
  const { total, truncated, counts, first, heldCount, heldIds } = event.descendants;
  if (heldCount > 0) print(`\nEmits that are held as conflicts (${formatCount(heldCount)}): ${heldIds.join(', ')}`);
  if (total === 0) return;
  print(`\n${describeDescendants(event)}:`);
  for (const { type, state, count } of counts)
    print(printable(`  ${formatCount(count).padStart(7)}  ${type}  ${describeEventState(state)}`));
  print();
  printTable(first, descendantColumns);
  if (truncated) print(describeUncounted(total));
  if (total > first.length)
    print(
      `Those are the first ${first.length}, with failures first. For all of them: webhook-inbox show ${event.id} --descendants`,
    );
}

function printEvent(event: EventDetail): void {
  const { erasedBy, withdrawn } = describeEraser(event.erasedBy);
  printFacts({
    Event: event.id,
    Type: event.type,
    Key: event.key,
    'Sender says': event.senderOutcome?.replace(/\s*\n\s*/g, ' ') ?? null,
    Received: formatTime(event.receivedAt),
    'Dedupe key': event.dedupeKey,
    Size: formatSize(event.size),
    'Erased by': erasedBy,
    'Part of': event.groups
      .map(({ kind, groupId, received, total }) => `${kind} group ${groupId} (${received} of ${total})`)
      .join(', '),
    Conflicts: event.conflictIds.join(', '),
    About: event.subject && `${event.subject.kind} ${event.subject.id}`,
    [isJoinEvent(event) ? 'Latest part' : 'Came from']: event.parentId,
    Timer: withdrawn ?? (event.notBefore && `${formatTime(event.notBefore)} (${formatAge(event.notBefore)})`),
  });
  for (const [name, value] of Object.entries(event.headers ?? {})) printFacts({ Header: `${name}: ${value}` });
  printQuery(event);
  if (event.jobs.length === 0) print('\nIt has no jobs.');
  for (const job of event.jobs) {
    print(`\n${job.handler}: ${describeJob(job)}`);
    const attempts = event.attempts.filter(({ handler }) => handler === job.handler);
    const lastFailure = attempts.findLast(({ error }) => error);
    for (const attempt of attempts) printAttempt(attempt, attempt === lastFailure);
  }
  printDescendants(event);
}

function printHeld(held: Held): void {
  printFacts({
    Delivery: held.id,
    State: `${held.state} (${held.reason})`,
    Source: held.source,
    Key: held.key,
    Received: formatTime(held.receivedAt),
    Size: formatSize(held.size),
    Original: held.originalId,
    'Came from': held.parentId,
    'Released as': held.releasedAs,
  });
  printQuery(held);
  for (const issue of held.issues ?? []) printFacts({ Issue: formatIssue(issue) });
}

function printActions(actions: Action[]): void {
  if (actions.length > 0) print();
  for (const action of actions) {
    const why = action.reason ? `: ${action.reason}` : '';
    print(indented(`${formatTime(action.at)}  ${action.actor} ${describeAudit(action)}${why}`));
  }
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof ApiError && error.code === 'not_found') return undefined;
  throw error;
}

export async function show(
  id: string,
  { json, raw, descendants }: OutputOptions & { raw?: boolean; descendants?: boolean },
): Promise<void> {
  const client = new AdminClient();
  const path = encodeURIComponent(id);
  if (descendants)
    return list<z.output<typeof wire.Event>>(
      `/events/${path}/descendants`,
      'descendants',
      { json, limit: String(Number.MAX_SAFE_INTEGER) },
      descendantColumns,
    );
  if (raw) {
    const bytes = await client.bytes(`/events/${path}/body`);
    return process.stdout.isTTY ? print(bytes.toString()) : void process.stdout.write(bytes);
  }
  const held = await client.get<Held>(`/held/${path}`).catch(unlessMissing);
  const record = held ?? (await client.get<EventDetail>(`/events/${path}`));
  // Only a viewer's answer has null for the headers.
  const isViewer = record.headers === null;
  const readBody = async () => (isViewer ? undefined : client.bytes(`/events/${path}/body`).catch(unlessMissing));
  if (json) return printJson({ ...record, body: (await readBody())?.toString() ?? null });

  if ('reason' in record) printHeld(record);
  else printEvent(record);
  printActions(
    'actions' in record ? record.actions : (await client.get<Page<Action>>('/audit', { id })).items.reverse(),
  );
  if (isViewer)
    note("Your token is a viewer's. Only readers and operators see payloads, headers, issues and error messages.");
  // The body is read last, so that a body which cannot be decrypted does not hide the attempts.
  const body = await readBody();
  if (body) print(`\n${readableJson(body.toString('utf8', 0, MAX_SHOWN_BYTES))}`);
  if (body && body.length > MAX_SHOWN_BYTES)
    note(`That is the first ${formatSize(MAX_SHOWN_BYTES)}. For all of it, add --raw.`);
}
