import { eraseUnverified } from '../../../../store/events/unverified.js';
import { countUnverified } from '../../../../store/reports/intake.js';
import { emptyOutcome } from '../../../outcome.js';
import { inChange, watched } from '../../outage.js';
import { beginStep, cursorOf } from '../../progress.js';
import { ROWS_PER_STEP, recorderOf } from '../../steps.js';
import { untilOf } from '../../times.js';
import type { Stepper } from '../verb.js';

export const eraseUnverifiedStep: Stepper = async (admin, given, actor) => {
  const pool = admin.database.admin;
  const { progress, request } = await watched(admin, () => beginStep(pool, given));
  const { actionId, seenAt, round } = progress;
  const asked = untilOf(request);
  const scope = { source: request.source, since: request.since, until: asked && asked < seenAt ? asked : seenAt };
  const none = { ...emptyOutcome(actionId, seenAt), nextCursor: null };
  if (request.dryRun) return { ...none, count: (await watched(admin, () => countUnverified(pool, scope))).count };

  return inChange(admin, async (sql) => {
    const recorder = await recorderOf(sql, 'erase', request, progress, actor);
    return recorder.step(sql, async () => {
      const count = await eraseUnverified(sql, scope, ROWS_PER_STEP);
      const finished = count < ROWS_PER_STEP;
      const nextCursor = finished ? null : cursorOf({ ...progress, round: round + 1 });
      return { answer: { ...none, count, nextCursor }, count, subjectIds: [], finished };
    });
  });
};
