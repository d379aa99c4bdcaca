import { type Request, type Response, Router } from 'express';
import { idOf } from '../download.js';
import { describeRelease, plural } from '../format.js';
import { replayStep } from '../operations/bulk.js';
import type { Admin } from '../operations/context.js';
import { filterRule } from '../operations/filter.js';
import { pauseHandler } from '../operations/handlers.js';
import { releaseHeld } from '../operations/held.js';
import { runSteps } from '../operations/run-steps.js';
import { Problem, parseInput } from '../problem.js';
import { leaveNotice } from './cookies.js';
import { redirect, render } from './render.js';
import { ConfirmPage } from './views/notices.js';

function done(request: Request, response: Response, notice: string, next: unknown = request.body.back): void {
  leaveNotice(request, response, { tone: 'good', text: notice });
  redirect(request, response, next);
}

export function createActions(admin: Admin): Router {
  const router = Router();

  router.post('/replay', async (request, response) => {
    const { csrf: _, back, confirmed, ...fields } = request.body;
    const filter = parseInput(filterRule, fields);
    const run = (dryRun: boolean) =>
      runSteps((cursor) => replayStep(admin, { ...filter, cursor }, dryRun), filter.cursor);
    const state = filter.state ?? 'dead';
    if (confirmed || (filter.id && state === 'dead'))
      return done(request, response, `Replaying ${plural((await run(false)).count, 'job')}.`);

    const { count, startCursor } = await run(true);
    if (count === 0) return done(request, response, 'There is nothing to replay.');
    const label = `Replay ${plural(count, `${state} job`)}`;
    const detail =
      state === 'done'
        ? 'Whatever the handler did for these events, it will do again.'
        : 'Each starts again from its first attempt.';
    const again = { ...fields, cursor: startCursor, confirmed: 'yes' };
    render(
      request,
      response,
      <ConfirmPage label={label} detail={detail} action="/replay" fields={again} back={back} />,
    );
  });

  router.post('/held/:id/release', async (request, response) => {
    try {
      const release = await releaseHeld(admin, idOf(request), request.body.force === 'yes');
      const released = release.status === 'accepted' || release.status === 'duplicate';
      done(request, response, describeRelease(release), released ? `/events/${release.eventId}` : request.body.back);
    } catch (error) {
      if (!(error instanceof Problem && error.code === 'not_replayable')) throw error;
      const question = {
        label: 'Force the release',
        detail: error.message,
        action: request.path,
        fields: { force: 'yes' },
      };
      render(request, response, <ConfirmPage {...question} back={request.body.back} />);
    }
  });

  router.post(['/pause', '/resume'], async (request, response) => {
    const { handler, paused } = await pauseHandler(admin, String(request.body.handler), request.path === '/pause');
    done(request, response, paused ? `Paused ${handler}. Its jobs wait until you resume it.` : `Resumed ${handler}.`);
  });
  return router;
}
