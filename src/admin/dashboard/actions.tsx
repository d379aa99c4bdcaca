import { randomUUID } from 'node:crypto';
import { type Request, type Response, Router } from 'express';
import { downloadEvents } from '../download.js';
import { readClock, type Stamp, stampRule } from '../operations/audit.js';
import type { Admin } from '../operations/context.js';
import { filterRule } from '../operations/filter.js';
import { watched } from '../operations/outage.js';
import { notFound, parseInput } from '../problem.js';
import { leaveNotice } from './cookies.js';
import { queryOf, redirect, render } from './render.js';
import { type Action, actionsOf } from './verbs.js';
import { ConfirmPage } from './views/confirm.js';

function fieldsOf(request: Request): Record<string, string> {
  const { back: _, ...fields } = queryOf(request);
  return fields;
}

/** Unlike the API, a form must always say which action it is, and what the operator had seen. */
const stampOf = ({ body }: Request, { locals }: Response): Stamp => ({
  ...parseInput(stampRule.required({ actionId: true, seenAt: true }), body),
  actor: locals.inboxActor,
});

const EXPORT = {
  label: 'Export these events',
  effect: 'You get a file of JSON lines with their exact bytes. The command "send" can post it to another inbox.',
};

/**
 * An action has one address. Reading it shows what the action would do, in a form that acts once, on what was shown.
 * So a stray click changes nothing, and an operator who must sign in again comes back to the same question.
 */
export function createActions(admin: Admin): Router {
  const actions = actionsOf(admin);
  const router = Router();

  function actionOf({ params }: Request): Action {
    const action = actions.get(String(params.name));
    if (!action) throw notFound('There is no such action.');
    return action;
  }

  router.get('/actions/:name', async (request, response) => {
    const { back } = queryOf(request);
    const fields = fieldsOf(request);
    const seenAt = await watched(admin, () => readClock(admin));
    const answer =
      request.params.name === 'export'
        ? { ...EXPORT, filters: fields }
        : await watched(admin, () => actionOf(request).ask(fields));
    if ('label' in answer)
      return render(
        request,
        response,
        <ConfirmPage question={answer} back={back} actionId={randomUUID()} seenAt={seenAt} />,
      );
    leaveNotice(request, response, answer);
    redirect(request, response, answer.next ?? back);
  });

  router.post('/actions/export', (request, response) =>
    downloadEvents(admin, parseInput(filterRule, fieldsOf(request)), stampOf(request, response), response),
  );

  router.post('/actions/:name', async (request, response) => {
    const result = await actionOf(request).run(
      fieldsOf(request),
      stampOf(request, response),
      request.body.force === 'yes',
    );
    leaveNotice(request, response, result);
    redirect(request, response, result.next ?? queryOf(request).back);
  });
  return router;
}
