import * as z from 'zod';
import { BULK_WORDS, bulkDetails, describeBulk, describeRelease, formatIssue, plural } from '../format.js';
import type { Stamp } from '../operations/audit.js';
import { bulkRule, runBulk, type Verb } from '../operations/bulk.js';
import type { Admin } from '../operations/context.js';
import { filterRule, idRule } from '../operations/filter.js';
import { findHandler } from '../operations/handler-names.js';
import { forgetHandler, pauseHandler } from '../operations/handlers.js';
import { planRelease, releaseHeld, showHeld } from '../operations/held.js';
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

const EFFECTS: Record<Verb, string> = {
  replay: 'Each starts again from its first attempt.',
  retry: 'They are due now, and do not wait any longer.',
  cancel:
    'They end without being handled, though a call that has begun may still take effect. You can replay them later.',
  dismiss: 'They leave the counts and alerts. Their bytes are kept, and the state "dismissed" finds them.',
  release: "Each is checked by today's schemas, and becomes an event if it passes.",
  erase:
    'The bodies of these events and held deliveries are deleted for good. Their keys stay, so that a resend is still a duplicate.',
};

const needsForce = (error: unknown): error is Problem => error instanceof Problem && error.code === 'not_replayable';

function bulkAction(admin: Admin, verb: Verb): Action {
  const read = (fields: Fields) => parseInput(filterRule.extend({ held: bulkRule.shape.held }), fields);
  return {
    async ask(fields) {
      const request = read(fields);
      const preview = (force: boolean) => runBulk(admin, verb, { ...request, force, dryRun: true }, '');
      let objection: string | undefined;
      let outcome = await preview(false).catch((error) => {
        if (!needsForce(error)) throw error;
        objection = error.message;
        return preview(true);
      });
      if (verb === 'erase' && outcome.count === 0 && outcome.leftCount > 0) {
        objection = [...new Set(outcome.left.map(({ why }) => why))].join(' ');
        outcome = await preview(true);
      }
      const details = bulkDetails(outcome, verb);
      if (outcome.count === 0) return { tone: 'warn', text: [`There is nothing to ${verb}.`, ...details].join(' ') };
      const repeats = verb === 'replay' && request.state === 'done';
      return {
        label: `${verb[0]?.toUpperCase()}${verb.slice(1)} ${describeBulk(verb, request, outcome.count)}`,
        effect: repeats ? 'Whatever the handler did for these events, it will do again.' : EFFECTS[verb],
        final: repeats || verb === 'erase' || outcome.conflicts > 0,
        filters: fields,
        details,
        objection,
      };
    },
    async run(fields, { actor, ...stamp }, force) {
      const request = read(fields);
      const outcome = await runBulk(admin, verb, { ...request, ...stamp, force }, actor);
      const { count, leftCount, handlers } = outcome;
      const waits = (verb === 'replay' || verb === 'retry') && handlers.some(({ waits }) => waits);
      const done = `${BULK_WORDS[verb].past} ${describeBulk(verb, request, count)}.`;
      const text = count + leftCount > 0 ? done : 'Nothing was done: they have changed since you looked.';
      const details = bulkDetails({ ...outcome, handlers: waits ? handlers : [] }, verb);
      const isWhole = count > 0 && leftCount === 0 && !waits && !outcome.sealed;
      return { tone: isWhole ? 'good' : 'warn', text: [text, ...details].join(' ') };
    },
  };
}

function releaseOne(admin: Admin): Action {
  const sql = admin.database.admin;
  const rule = z.strictObject({ id: idRule, kind: filterRule.shape.kind });
  return {
    async ask(fields) {
      const { id, kind } = parseInput(rule, fields);
      const held = await showHeld(sql, id);
      const next = `/held/${id}`;
      if (held.releasedAs)
        return { tone: 'warn', text: `It has already been released, as event ${held.releasedAs}.`, next };
      if (held.reason !== kind)
        return {
          tone: 'warn',
          text: 'Since you looked, it was found to be a conflict. See how it differs first.',
          next,
        };
      let objection: string | undefined;
      const { parsed } = await planRelease(sql, admin, held, false).catch((error) => {
        if (!needsForce(error)) throw error;
        objection = error.message;
        return planRelease(sql, admin, held, true);
      });
      if ('issues' in parsed)
        return {
          tone: 'warn',
          text: [describeRelease({ status: 'held' }), ...parsed.issues.map(formatIssue)].join(' '),
        };
      if (kind === 'invalid') return { label: 'Release this delivery', effect: `It is valid now, as ${parsed.type}.` };
      const effect = `Every handler of ${parsed.type} runs for this copy too, beside event ${held.originalId}.`;
      return { label: 'Release this conflict', effect, final: true, objection };
    },
    async run(fields, stamp, force) {
      const release = await releaseHeld(admin, parseInput(rule, fields).id, force, stamp);
      const text = describeRelease(release);
      if (release.status === 'held' || release.status === 'conflict') return { tone: 'warn', text };
      return { tone: 'good', text, next: `/events/${release.eventId}` };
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
    ...(Object.keys(EFFECTS) as Verb[]).map((verb) => [verb, bulkAction(admin, verb)] as const),
    ['release-one', releaseOne(admin)],
    ['pause', pauseAction(admin, true)],
    ['resume', pauseAction(admin, false)],
    ['forget', forgetAction(admin)],
  ]);
}
