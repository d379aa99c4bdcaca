// Puts a batch of events into the words of one alert. It reads only names, ids and counts.
import { plural } from '../../runtime/counts.js';
import type { EventOf, InboxEvent } from '../../sources/event-types.js';

/** One alert. */
export interface Alert {
  /** A short line, for the subject of an e-mail. It holds no text from a sender. */
  subject: string;
  /** The whole alert as plain text, with a paragraph for each problem. */
  text: string;
}

// Chats limit a message's length. These limits keep an alert near 4,000 characters.
const MAX_PARAGRAPHS = 10;
const MAX_NAME_LENGTH = 80;

/**
 * A sender chooses event types and group ids. Each chat has its own markup for mentions and links, and no escape works in
 * all of them. So every character that could be markup is replaced, and the backticks stop `_` and `:` from formatting.
 */
function quote(name: string): string {
  const characters = [...name.replace(/[^\p{L}\p{M}\p{N} _.:+=,-]/gu, '?')];
  return `\`${characters.slice(0, MAX_NAME_LENGTH).join('')}${characters.length > MAX_NAME_LENGTH ? '…' : ''}\``;
}

interface Paragraph {
  /** Events of one type with the same subject share a paragraph. */
  subject: string;
  text(count: number): string;
  /** Where to look: a command's arguments, and a path of the dashboard. */
  command: string;
  path: string;
}

const pathTo = (page: string, filter: Record<string, string>) => `/${page}?${new URLSearchParams(filter)}`;

/** What `notify` subscribes to by default, with the most urgent first. */
export const PROBLEM_TYPES = [
  'inbox:source.rejecting',
  'inbox:source.silent',
  'inbox:handler.failing',
  'inbox:job.dead',
  'inbox:delivery.held',
  'inbox:group.incomplete',
] as const;

export type ProblemType = (typeof PROBLEM_TYPES)[number];

const PARAGRAPHS: { [Type in ProblemType]: (payload: EventOf<Type>['payload']) => Paragraph } = {
  'inbox:source.rejecting': ({ source, reason, count }) => ({
    subject: source,
    text: () => `The source ${quote(source)} has refused ${plural(count, 'delivery', 'deliveries')}: ${quote(reason)}.`,
    command: 'status',
    path: '/',
  }),
  'inbox:source.silent': ({ source, quietSeconds }) => ({
    subject: source,
    text: () => `The source ${quote(source)} has accepted nothing for ${durationOf(quietSeconds)}.`,
    command: 'status',
    path: '/',
  }),
  'inbox:handler.failing': ({ handler, eventId, eventType, errorName }) => ({
    subject: handler,
    text: () =>
      `The handler ${quote(handler)} is failing. Its last attempt threw ${quote(errorName)}, on an event of the type ${quote(eventType)}.`,
    command: `show ${eventId}`,
    path: `/events/${eventId}`,
  }),
  'inbox:job.dead': ({ handler, eventId, eventType, errorName }) => ({
    subject: handler,
    text: (count) =>
      `The handler ${quote(handler)} has ${plural(count, 'new dead job')}. ` +
      `${count > 1 ? 'The first' : 'The job'} failed with ${quote(errorName)}, on an event of the type ${quote(eventType)}.`,
    command: `show ${eventId}`,
    path: pathTo('dead', { handler }),
  }),
  'inbox:delivery.held': ({ source, heldId, reason }) => ({
    subject: `${reason} ${source}`,
    text: (count) =>
      `The source ${quote(source)} has ${plural(count, 'new held delivery', 'new held deliveries')}: ${quote(reason)}.`,
    command: `show ${heldId}`,
    path: pathTo('held', { source }),
  }),
  'inbox:group.incomplete': ({ source, groupId, received, total }) => ({
    subject: source,
    text: (count) =>
      `${plural(count, 'group')} of the source ${quote(source)} timed out. ` +
      `The group ${quote(groupId)} has ${received} of ${plural(total, 'part')}.`,
    command: 'groups --state unfinished',
    path: pathTo('groups', { state: 'unfinished' }),
  }),
};

function durationOf(seconds: number): string {
  if (seconds < 120) return plural(seconds, 'second');
  return seconds < 7_200 ? plural(Math.floor(seconds / 60), 'minute') : plural(Math.floor(seconds / 3_600), 'hour');
}

function paragraphOf({ id, type, payload }: InboxEvent): Paragraph {
  if (Object.hasOwn(PARAGRAPHS, type)) return PARAGRAPHS[type as ProblemType](payload as never);
  // The payload of any other type may be a customer's data, so it is not read.
  const text = (count: number) => `The inbox has ${plural(count, 'new event')} of the type ${quote(type)}.`;
  return { subject: '', text, command: `show ${id}`, path: `/events/${id}` };
}

const urgencyOf = ({ type }: InboxEvent) => PROBLEM_TYPES.indexOf(type as ProblemType) + 1 || PROBLEM_TYPES.length + 1;

export function alertFor(events: InboxEvent[], dashboardUrl: string | undefined): Alert {
  const problems = new Map<string, { first: Paragraph; count: number }>();
  for (const event of [...events].sort((a, b) => urgencyOf(a) - urgencyOf(b))) {
    const paragraph = paragraphOf(event);
    const key = `${event.type} ${paragraph.subject}`;
    const { first = paragraph, count = 0 } = problems.get(key) ?? {};
    problems.set(key, { first, count: count + 1 });
  }
  const whereToLook = ({ command, path }: Pick<Paragraph, 'command' | 'path'>) =>
    dashboardUrl ? dashboardUrl + path : `Run: webhook-inbox ${command}`;
  const paragraphs = [...problems.values()]
    .slice(0, MAX_PARAGRAPHS)
    .map(({ first, count }) => `${first.text(count)}\n${whereToLook(first)}`);
  const more = problems.size - paragraphs.length;
  if (more > 0)
    paragraphs.push(`And ${plural(more, 'more problem')}.\n${whereToLook({ command: 'status', path: '/' })}`);
  const subject = `webhook-inbox: ${plural(problems.size, 'problem needs', 'problems need')} attention`;
  return { subject, text: [subject, ...paragraphs].join('\n\n') };
}
