import { commandLine } from '../../admin/command-line.js';
import { formatCount } from '../../admin/format.js';
import { bulkDetails, describeFailure, VERBS } from '../../admin/format-verbs.js';
import { type ChangeFailure, hasWork, type Outcome, runSteps, type Step, type Verb } from '../../admin/outcome.js';
import { UserError } from '../../runtime/user-error.js';
import { AdminClient, ApiError } from '../client/admin-client.js';
import { type ChangeOptions, confirm } from '../client/confirm.js';
import { note, printResult, progress } from '../output.js';
import { adviceForAll, jobsOfEvent, onlyHandlerOf } from './job-advice.js';

export interface BulkOptions extends ChangeOptions {
  state?: string;
  handler?: string;
  held?: boolean;
  force?: boolean;
  unverified?: boolean;
}

/** The dashboard shows the API's messages too, so they name no command-line option. This adds the option. */
export const withForceHint = (text: string) => text.replace(/force the \w+(?=\.$)/, '$& with --force');

function explain(error: ChangeFailure): never {
  if (!(error instanceof UserError)) throw error;
  const { name, message, done } = error as ChangeFailure;
  // Without an answer from the service, its last step may have been made.
  const changed = error instanceof ApiError ? error.changed : 'unknown';
  throw new UserError(withForceHint(done ? describeFailure({ name, message, done, changed }) : message));
}

async function nothingToDo(client: AdminClient, verb: Verb, id: string, handler?: string): Promise<UserError> {
  const runsJobs = verb === 'replay' || verb === 'retry';
  const jobs = runsJobs ? await jobsOfEvent(client, id) : [];
  const advice = jobs.length > 0 ? `\n${adviceForAll(jobs)}` : ` See: ${commandLine('show', id)}`;
  return new UserError(`There is nothing to ${verb} under the id ${id}${handler ? ` for ${handler}` : ''}.${advice}`);
}

/** Counts, asks, and then does the work in steps. */
export async function bulk(verb: Verb, id: string | undefined, options: BulkOptions): Promise<void> {
  const { json: _, yes, dryRun, ...fields } = options;
  const { past, object, emphasis = '' } = VERBS[verb];
  const client = new AdminClient();
  if (verb === 'replay' && id && (fields.state === 'done' || fields.state === 'missed')) {
    fields.handler ??= await onlyHandlerOf(client, id, fields.state);
    if (fields.handler === undefined) throw await nothingToDo(client, verb, id);
  }
  const report = progress();
  const run = (counting: boolean, { actionId, seenAt }: Partial<Outcome> = {}) =>
    runSteps(
      (cursor) => client.post<Step>(`/${verb}`, { ...fields, id, cursor, actionId, seenAt, dryRun: counting }),
      (count) => report(`${counting ? 'Found' : past} ${formatCount(count)} so far.`),
    ).catch((error) => explain(Object.assign(error, counting && { done: 0 })));
  const describe = ({ count }: Outcome) => object(count, options) + emphasis;
  const found = yes && !dryRun ? undefined : await run(true);
  const detailsOf = (outcome: Outcome) => [
    ...bulkDetails(outcome, verb, options).map(withForceHint),
    ...(outcome.spared > 0 && outcome === found ? ['To erase those too, add --with-emitted.'] : []),
  ];

  const asks = found && hasWork(found) && !dryRun;
  const shown = asks ? detailsOf(found) : [];
  if (asks) await confirm(`This will ${verb} ${describe(found)}.`, shown);
  const outcome = found && !asks ? found : await run(false, found);

  const { count, emitted, spared, shared, orphaned, interrupted, handlers, leftCount, left, sealed } = outcome;
  const { duplicates, otherSpellings } = outcome;
  const foundAny = count + emitted + leftCount > 0;
  if (!foundAny && id && !dryRun) throw await nothingToDo(client, verb, id, options.handler);
  const done = foundAny ? `${past} ${describe(outcome)}.` : `There is nothing to ${verb}.`;
  const counts = Object.entries({ emitted, spared, shared, orphaned, interrupted, duplicates, otherSpellings }).filter(
    ([, value]) => value > 0,
  );
  const result = {
    count,
    dryRun,
    sealed,
    ...Object.fromEntries(counts),
    ...(dryRun && handlers.length > 0 && { handlers }),
    ...(leftCount > 0 && { leftCount, left }),
  };
  printResult(options, result, dryRun ? `This would ${verb} ${describe(outcome)}.` : done);
  if (!options.json) for (const line of detailsOf(outcome)) if (!shown.includes(line)) note(line);
  if (leftCount > 0) process.exitCode = 1;
}
