import type { HeldRecord } from '../../store/reports/records.js';
import { type Outcome, runSteps, type Verb } from '../outcome.js';
import type { Admin } from './context.js';
import { stepperOf } from './steps.js';
import { dismissDeliveries } from './verbs/dismiss-held.js';
import { erase } from './verbs/erase/index.js';
import { cancel, dismissJobs, retry } from './verbs/jobs.js';
import { release } from './verbs/release.js';
import { replay } from './verbs/replay.js';
import { type BulkRequest, bulkRule, eraseRule, type Planner, type Stepper } from './verbs/verb.js';

export { bulkRule, type Verb };

const dismiss: Planner = (request, ...rest) => (request.held ? dismissDeliveries : dismissJobs)(request, ...rest);

/** What each verb takes, and how it does one step. The words for each verb are in format-verbs.ts. */
export const BULK: Record<Verb, { input: typeof bulkRule; step: Stepper }> = {
  replay: { input: bulkRule, step: stepperOf('replay', replay) },
  retry: { input: bulkRule, step: stepperOf('retry', retry) },
  cancel: { input: bulkRule, step: stepperOf('cancel', cancel) },
  dismiss: { input: bulkRule, step: stepperOf('dismiss', dismiss) },
  release: { input: bulkRule, step: stepperOf('release', release) },
  erase: { input: eraseRule, step: erase },
};

/** All the steps of a bulk action, or of its dry run. */
export function runBulk(admin: Admin, verb: Verb, request: BulkRequest, actor: string): Promise<Outcome> {
  return runSteps((cursor) => BULK[verb].step(admin, { ...request, cursor }, actor));
}

/** What a release would do to an invalid delivery that is valid now. Another copy may have become an event meanwhile. */
export async function foreseeRelease(
  admin: Admin,
  { id, reason, state, issues }: HeldRecord,
): Promise<Outcome | undefined> {
  if (reason !== 'invalid' || issues.length > 0 || (state !== 'held' && state !== 'dismissed')) return undefined;
  return runBulk(admin, 'release', { id, kind: reason, state: state === 'held' ? undefined : state, dryRun: true }, '');
}
