import { readEvents, readHeld } from '../../store/reports/records.js';
import type { Disclosure } from '../disclosure.js';
import { plural } from '../format.js';
import { capitalise, describeRelease, exportDetails, VERB_NAMES, VERBS } from '../format-verbs.js';
import type { Stamp } from '../operations/audit.js';
import { BULK, runBulk, type Verb } from '../operations/bulk.js';
import type { Admin } from '../operations/context.js';
import { countExport } from '../operations/export.js';
import { filterRule } from '../operations/filter.js';
import { findHandler } from '../operations/handler-names.js';
import { forgetHandler, pauseHandler } from '../operations/handlers.js';
import type { BulkRequest } from '../operations/verbs/verb.js';
import { hasWork, type Outcome, yieldsToForce } from '../outcome.js';
import { Problem, parseInput } from '../problem.js';
import { PreviewQuotes } from '../wire/preview.js';
import type { Question } from './views/confirm.js';
import { type Details, detailsOf } from './views/outcome.js';
import type { Notice } from './views/visit.js';

/** `next` is the page to show it on, if not the one that the operator came from. */
type Result = Notice & { next?: string };
type Fields = Record<string, string>;

/** There is nothing to do. */
type Refusal = { text: string; details?: Details };

export interface Action {
  /** Counts what matched at `seenAt`. */
  ask(fields: Fields, seenAt: Date, disclosure: Disclosure): Promise<Question | Refusal>;
  /** Gives no result if a notice is too short for what happened. The action's record then tells the operator. */
  run(fields: Fields, stamp: Stamp, force: boolean): Promise<Result | undefined>;
}

/** A dry run. It is forced, and says what stands against that, if force was asked for or nothing can be done without force. */
async function preview(
  admin: Admin,
  verb: Verb,
  request: BulkRequest,
): Promise<{ outcome: Outcome; objection?: Question['objection'] }> {
  const count = (force: boolean) => runBulk(admin, verb, { ...request, force, dryRun: true }, '');
  try {
    const outcome = await count(false);
    const guarded = outcome.left.filter(yieldsToForce);
    if (guarded.length === 0 || (hasWork(outcome) && !request.force)) return { outcome };
    return { outcome: await count(true), objection: { left: guarded, areHeld: verb === 'release' } };
  } catch (error) {
    if (!(error instanceof Problem && yieldsToForce(error))) throw error;
    return { outcome: await count(true), objection: error.message };
  }
}

function alternativesTo(verb: Verb, { held, containing, state }: BulkRequest, { spared, left }: Outcome) {
  const events = verb === 'erase' && held && containing && !state;
  return [
    left.some(yieldsToForce) && { label: 'Count again with force', fields: { force: 'yes' } },
    spared > 0 && { label: 'Erase the kept events too', fields: { withEmitted: 'yes' } },
    events && { label: 'Erase the events with this text too', fields: { held: undefined, kind: undefined } },
  ].flatMap((alternative) => alternative || []);
}

const readSubject = async ({ database }: Admin, id: string) =>
  (await readEvents(database.admin, [id]))[0] ?? (await readHeld(database.admin, [id]))[0];

function bulkAction(admin: Admin, verb: Verb): Action {
  const { past, object, effect, isFinal, startsJobs } = VERBS[verb];
  return {
    async ask(fields, seenAt, disclosure) {
      const request = { ...disclosure.admit(BULK[verb].input, fields), seenAt };
      const { outcome, objection } = await preview(admin, verb, request);
      disclosure.screen(PreviewQuotes, outcome);
      const details = detailsOf(outcome, verb, { force: objection });
      if (!hasWork(outcome)) return { text: `There is nothing to ${verb}.`, details };
      const marksOnly = verb === 'release' && outcome.count === 0;
      return {
        label: marksOnly ? 'Mark the conflicts' : `${capitalise(verb)} ${object(outcome.count, request)}`,
        effect: marksOnly ? 'Nothing is released. You can then compare each conflict with its event.' : effect(request),
        final: isFinal?.(request, outcome) ?? false,
        filters: fields,
        subject: request.id ? await readSubject(admin, request.id) : undefined,
        details,
        objection,
        alternatives: alternativesTo(verb, request, outcome),
      };
    },
    async run(fields, { actor, ...stamp }, force) {
      const request = parseInput(BULK[verb].input, fields);
      const outcome = await runBulk(admin, verb, { ...request, ...stamp, force, dryRun: false }, actor);
      const { count, emitted, leftCount, otherSpellings, orphaned, sealed, handlers, releases } = outcome;
      if (request.id && count === 1 && releases[0])
        return { tone: 'good', text: describeRelease(releases[0]), next: `/events/${releases[0].eventId}` };
      if (leftCount + otherSpellings + orphaned > 0 || sealed) return undefined;
      if (count + emitted === 0) return { tone: 'warn', text: 'Nothing was done: they have changed since you looked.' };
      const done = `${past} ${object(count, request)}.`;
      const waits = startsJobs && handlers.some(({ waits }) => waits);
      return waits
        ? { tone: 'warn', text: `${done} The jobs of a handler that is paused or not running only wait.` }
        : { tone: 'good', text: done };
    },
  };
}

/** An export is only asked for here. Its answer is a file, and not a page. */
export const askExport =
  (admin: Admin): Action['ask'] =>
  async (fields, seenAt, disclosure) => {
    const { count, ...counts } = await countExport(admin, disclosure.admit(filterRule, fields), seenAt);
    const lines = exportDetails(counts);
    if (count === 0) return { text: 'There is nothing to export.', details: { lines } };
    return {
      label: `Export ${plural(count, 'event')}`,
      effect: 'You get a file of JSON lines with their exact bytes. The command "send" can post it to another inbox.',
      filters: fields,
      details: { lines },
    };
  };

const handlerOf = (fields: Fields) => parseInput(filterRule.pick({ handler: true }).required(), fields).handler;

function pauseAction(admin: Admin, paused: boolean): Action {
  return {
    async ask(fields) {
      const { name, waits } = await findHandler(admin.database.admin, handlerOf(fields));
      if (!paused && !waits) return { text: `${name} is not paused.` };
      if (paused) return { label: `Pause ${name}`, effect: 'Running jobs finish. The rest wait until you resume it.' };
      const effect = waits === 'paused' ? 'Its waiting jobs start now.' : 'Its jobs still wait: no process runs it.';
      return { label: `Resume ${name}`, effect };
    },
    async run(fields, stamp) {
      const { handler } = await pauseHandler(admin, handlerOf(fields), paused, stamp);
      return {
        tone: 'good',
        text: paused ? `Paused ${handler}. Its jobs wait until you resume it.` : `Resumed ${handler}.`,
      };
    },
  };
}

function forgetAction(admin: Admin): Action {
  return {
    async ask(fields) {
      const { handler, cancelled } = await forgetHandler(admin, handlerOf(fields), { dryRun: true }, { actor: '' });
      const effect = `This cancels ${plural(cancelled, 'job')} that no running process would take, and makes no more such jobs.`;
      return { label: `Forget ${handler}`, effect, final: true };
    },
    async run(fields, stamp) {
      const { handler, cancelled } = await forgetHandler(admin, handlerOf(fields), {}, stamp);
      return { tone: 'good', text: `Forgot ${handler}, and cancelled ${plural(cancelled, 'job')}.`, next: '/' };
    },
  };
}

export function actionsOf(admin: Admin): Map<string, Action> {
  return new Map([
    ...VERB_NAMES.map((verb) => [verb, bulkAction(admin, verb)] as const),
    ['pause', pauseAction(admin, true)],
    ['resume', pauseAction(admin, false)],
    ['forget', forgetAction(admin)],
  ]);
}
