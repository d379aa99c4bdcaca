import { formatAge, formatCount, formatIssue, formatSize, formatTime } from '../../admin/format.js';
import { describeAudit } from '../../admin/format-verbs.js';
import type { Page } from '../../admin/operations/search.js';
import type { Received } from '../../admin/sent.js';
import type * as wire from '../../admin/wire/index.js';
import { indentJson } from '../../sources/json-text.js';
import { printable } from '../../telemetry/printable.js';
import { AdminClient, ApiError } from '../client/admin-client.js';
import { note, type OutputOptions, print, printJson } from '../output.js';

type Action = Received<typeof wire.Action>;
type EventDetail = Received<typeof wire.EventDetail>;
type Held = Received<typeof wire.Held>;

const MAX_SHOWN_BYTES = 1_000_000;

function printFacts(facts: Record<string, string | null>): void {
  for (const [name, value] of Object.entries(facts)) if (value) print(`${name.padEnd(12)}${printable(value)}`);
}

function printQuery({ query = {} }: EventDetail | Held): void {
  for (const [name, value] of Object.entries(query)) printFacts({ Query: `${name}=${value}` });
}

function printEvent(event: EventDetail): void {
  const more = event.childCount - event.childIds.length;
  printFacts({
    Event: event.id,
    Type: event.type,
    Received: formatTime(event.receivedAt),
    'Dedupe key': event.dedupeKey,
    Size: formatSize(event.size),
    'Erased by': event.erasedBy,
    'Part of': event.groups
      .map(({ kind, groupId, received, total }) => `${kind} group ${groupId} (${received} of ${total})`)
      .join(', '),
    Conflicts: event.conflictIds.join(', '),
    About: event.subject && `${event.subject.kind} ${event.subject.id}`,
    'Came from': event.parentId,
    Timer: event.notBefore && `${formatTime(event.notBefore)} (${formatAge(event.notBefore)})`,
    Emitted: event.childIds.join(', ') + (more > 0 ? ` and ${formatCount(more)} more` : ''),
  });
  for (const [name, value] of Object.entries(event.headers)) printFacts({ Header: `${name}: ${value}` });
  printQuery(event);
  if (event.jobs.length === 0) print('\nIt has no jobs.');
  for (const { handler, state, dueAt } of event.jobs) {
    print(`\n${handler}: ${state}${dueAt ? `, due ${formatAge(dueAt)}` : ''}`);
    for (const { attempt, outcome, finishedAt, error, message } of event.attempts.filter(
      (each) => each.handler === handler,
    )) {
      const cause = [error, message].filter(Boolean).join(': ');
      print(printable(`  attempt ${attempt}  ${formatTime(finishedAt)}  ${outcome}  ${cause}`.trimEnd()));
    }
  }
}

function printHeld(held: Held): void {
  printFacts({
    Delivery: held.id,
    State: `${held.state} (${held.reason})`,
    Source: held.source,
    Received: formatTime(held.receivedAt),
    Size: formatSize(held.size),
    Original: held.originalId,
    'Came from': held.parentId,
    'Released as': held.releasedAs,
  });
  printQuery(held);
  for (const issue of held.issues) printFacts({ Issue: formatIssue(issue) });
}

function printActions(actions: Action[]): void {
  if (actions.length > 0) print();
  for (const action of actions) {
    const why = action.reason ? `: ${action.reason}` : '';
    print(printable(`${formatTime(action.at)}  ${action.actor} ${describeAudit(action)}${why}`));
  }
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof ApiError && error.code === 'not_found') return undefined;
  throw error;
}

export async function show(id: string, { json, raw }: OutputOptions & { raw?: boolean }): Promise<void> {
  const client = new AdminClient();
  const path = encodeURIComponent(id);
  if (raw) {
    const bytes = await client.bytes(`/events/${path}/body`);
    return process.stdout.isTTY ? print(bytes.toString()) : void process.stdout.write(bytes);
  }
  const held = await client.get<Held>(`/held/${path}`).catch(unlessMissing);
  const record = held ?? (await client.get<EventDetail>(`/events/${path}`));
  const body = await client.bytes(`/events/${path}/body`).catch(unlessMissing);
  if (json) return printJson({ ...record, body: body?.toString() ?? null });

  if ('reason' in record) printHeld(record);
  else printEvent(record);
  printActions(
    'actions' in record ? record.actions : (await client.get<Page<Action>>('/audit', { id })).items.reverse(),
  );
  if (body) print(`\n${indentJson(body.toString('utf8', 0, MAX_SHOWN_BYTES))}`);
  if (body && body.length > MAX_SHOWN_BYTES)
    note(`That is the first ${formatSize(MAX_SHOWN_BYTES)}. For all of it, add --raw.`);
}
