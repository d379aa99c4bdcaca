import { plural } from '../format.js';
import { bulkDetails, describeRelease, VERB_NAMES, VERBS } from '../format-verbs.js';
import type { Stamp } from '../operations/audit.js';
import { BULK, runBulk, type Verb } from '../operations/bulk.js';
import type { Admin } from '../operations/context.js';
import { filterRule } from '../operations/filter.js';
import { findHandler } from '../operations/handler-names.js';
import { forgetHandler, pauseHandler } from '../operations/handlers.js';
import { yieldsToForce } from '../outcome.js';
import { Problem, parseInput } from '../problem.js';
import type { Question } from './views/confirm.js';
import type { Notice } from './views/visit.js';

/** `next` is the page to show it on, if not the one that the operator came from. */
type Result = Notice & { next?: string };
type Fields = Record<string, string>;

export interface Action {
  /** A result in place of a question means that there is nothing to do. */
  ask(fields: Fields): Promise<Question | Result>;
  run(fields: Fields, stamp: Stamp, force: boolean): Promise<Result>;
}

function bulkAction(admin: Admin, verb: Verb): Action {
  const { past, object, effect, isFinal, startsJobs } = VERBS[verb];
  return {
    async ask(fields) {
      const request = parseInput(BULK[verb].input, fields);
      const preview = (force: boolean) => runBulk(admin, verb, { ...request, force, dryRun: true }, '');
      let objection: string | undefined;
      let outcome = await preview(false).catch((error) => {
        if (!(error instanceof Problem && yieldsToForce(error))) throw error;
        objection = error.message;
        return preview(true);
      });
      // Force is offered only when nothing can be done without it.
      const guarded = outcome.left.filter(yieldsToForce);
      if (outcome.count === 0 && guarded.length > 0) {
        objection = [...new Set(guarded.map(({ why }) => why))].slice(0, 5).join(' ');
        outcome = await preview(true);
      }
      const details = bulkDetails(outcome, verb, { force: objection });
      if (outcome.count === 0) return { tone: 'warn', text: [`There is nothing to ${verb}.`, ...details].join(' ') };
      return {
        label: `${verb[0]?.toUpperCase()}${verb.slice(1)} ${object(outcome.count, request)}`,
        effect: effect(request),
        final: isFinal?.(request, outcome) ?? false,
        filters: fields,
        details,
        objection,
        alternative:
          outcome.spared > 0 ? { label: 'Erase the kept events too', fields: { withEmitted: 'yes' } } : undefined,
      };
    },
    async run(fields, { actor, ...stamp }, force) {
      const request = parseInput(BULK[verb].input, fields);
      const outcome = await runBulk(admin, verb, { ...request, ...stamp, force, dryRun: false }, actor);
      const { count, leftCount, handlers, releases } = outcome;
      if (request.id && count === 1 && releases[0])
        return { tone: 'good', text: describeRelease(releases[0]), next: `/events/${releases[0].eventId}` };
      const waits = startsJobs && handlers.some(({ waits }) => waits);
      const done = `${past} ${object(count, request)}.`;
      const text = count + leftCount > 0 ? done : 'Nothing was done: they have changed since you looked.';
      const details = bulkDetails({ ...outcome, handlers: waits ? handlers : [] }, verb, { force });
      const isWhole = count > 0 && leftCount === 0 && !waits && !outcome.sealed;
      return { tone: isWhole ? 'good' : 'warn', text: [text, ...details].join(' ') };
    },
  };
}

const handlerOf = (fields: Fields) => parseInput(filterRule.pick({ handler: true }).required(), fields).handler;

function pauseAction(admin: Admin, paused: boolean): Action {
  return {
    async ask(fields) {
      const { name, waits } = await findHandler(admin.database.admin, handlerOf(fields));
      if (!paused && !waits) return { tone: 'warn', text: `${name} is not paused.` };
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
