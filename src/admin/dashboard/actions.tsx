import { randomUUID } from 'node:crypto';
import type { Request } from 'express';
import { findRecordId } from '../../store/reports/audit.js';
import type { Disclosure } from '../disclosure.js';
import { downloadEvents } from '../download.js';
import { readClock, stampRule } from '../operations/audit.js';
import type { Admin } from '../operations/context.js';
import { filterRule } from '../operations/filter.js';
import { watched } from '../operations/outage.js';
import type { ChangeFailure } from '../outcome.js';
import { notFound, parseInput } from '../problem.js';
import type { Endpoint } from '../route.js';
import { leaveNotice } from './cookies.js';
import { queryOf, redirect, render } from './render.js';
import { type Action, actionsOf, askExport } from './verbs.js';
import { ConfirmPage, NothingToDoPage } from './views/confirm.js';
import { accessForAction } from './views/controls.js';
import { type Fields, linkTo } from './views/visit.js';

function fieldsOf(request: Request): Record<string, string> {
  const { back: _, ...fields } = queryOf(request);
  return fields;
}

/** Unlike the API, a form must always say which action it is, and what the operator had seen. */
const stampOf = ({ body }: Request, { actor }: Disclosure) => ({
  ...parseInput(stampRule.required({ actionId: true, seenAt: true }), body),
  actor: actor.name,
});

/**
 * Adds what earlier tries of an action had done to the failure of this try, which may not have reached the database.
 * Returns the form to send for the next try.
 */
export function addEarlierTries(failure: ChangeFailure, form: Fields): Fields {
  failure.done = Math.max(failure.done ?? 0, Number(form.done) || 0);
  if (form.unsure) failure.changed = 'unknown';
  return {
    ...form,
    done: failure.done ? String(failure.done) : '',
    unsure: failure.changed === 'unknown' ? 'yes' : '',
  };
}

function actionOf(admin: Admin, { params }: Request): Action {
  const action = actionsOf(admin).get(String(params.name));
  if (!action) throw notFound('There is no such action.');
  return action;
}

const asking =
  (askOf: (admin: Admin, request: Request) => Action['ask']): Endpoint['handle'] =>
  async (admin, request, response, disclosure) => {
    const seenAt = await watched(admin, () => readClock(admin));
    const answer = await watched(admin, () => askOf(admin, request)(fieldsOf(request), seenAt, disclosure));
    await disclosure.record();
    if ('label' in answer)
      return render(request, response, <ConfirmPage question={answer} actionId={randomUUID()} seenAt={seenAt} />);
    const { text, details } = answer;
    if (details?.lines.length || details?.left?.leftCount)
      return render(request, response, <NothingToDoPage text={text} details={details} />);
    leaveNotice(request, response, { tone: 'warn', text });
    redirect(request, response, queryOf(request).back);
  };

const runExport: Endpoint['handle'] = (admin, request, response, disclosure) => {
  const filter = disclosure.admit(filterRule, fieldsOf(request));
  return downloadEvents(admin, filter, stampOf(request, disclosure), response, disclosure);
};

const runAction: Endpoint['handle'] = async (admin, request, response, disclosure) => {
  const { back } = queryOf(request);
  const stamp = stampOf(request, disclosure);
  const result = await actionOf(admin, request).run(fieldsOf(request), stamp, request.body.force === 'yes');
  if (result) {
    leaveNotice(request, response, result);
    return redirect(request, response, result.next ?? back);
  }
  const recordId = await watched(admin, () => findRecordId(admin.database.admin, stamp.actionId));
  redirect(request, response, linkTo(`/audit/${recordId}`, { back }));
};

const EXPORT = { path: '/actions/export', access: accessForAction('export'), summary: 'export' };
const CHANGE = { path: '/actions/:name', access: 'operator', summary: 'change anything' } as const;

/**
 * An action has one address. Reading it shows what the action would do, in a form that acts once, on what was shown.
 * So a stray click changes nothing, and an operator who must sign in again comes back to the same question.
 */
export const ACTIONS: Endpoint[] = [
  { ...EXPORT, method: 'get', handle: asking(askExport) },
  { ...EXPORT, method: 'post', handle: runExport },
  { ...CHANGE, method: 'get', handle: asking((admin, request) => actionOf(admin, request).ask) },
  { ...CHANGE, method: 'post', handle: runAction },
];
