import { type Outcome, runSteps, type Verb } from '../outcome.js';
import type { Admin } from './context.js';
import { stepperOf } from './steps.js';
import { dismissDeliveries } from './verbs/dismiss-held.js';
import { erase } from './verbs/erase.js';
import { cancel, dismissJobs, replay, retry } from './verbs/jobs.js';
import { release } from './verbs/release.js';
import { type BulkRequest, bulkRule, type Planner, type Stepper } from './verbs/verb.js';

export { bulkRule, type Verb };

const dismiss: Planner = (request, ...rest) => (request.held ? dismissDeliveries : dismissJobs)(request, ...rest);

export const STEPPERS: Record<Verb, Stepper> = {
  replay: stepperOf('replay', replay),
  retry: stepperOf('retry', retry),
  cancel: stepperOf('cancel', cancel),
  dismiss: stepperOf('dismiss', dismiss),
  release: stepperOf('release', release),
  erase: stepperOf('erase', erase),
};

/** All the steps of a bulk action, or of its dry run. */
export function runBulk(admin: Admin, verb: Verb, request: BulkRequest, actor: string): Promise<Outcome> {
  return runSteps((cursor) => STEPPERS[verb](admin, { ...request, cursor }, actor));
}
