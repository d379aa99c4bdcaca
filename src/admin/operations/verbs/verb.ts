import * as z from 'zod';
import type { Sql } from '../../../store/db/database.js';
import type { Position } from '../../../store/reports/listings.js';
import type { Outcome, Step } from '../../outcome.js';
import { stampRule } from '../audit.js';
import type { Admin } from '../context.js';
import { type Filter, filterRule, textRule } from '../filter.js';
import type { Progress } from '../progress.js';
import type { Finder } from '../search.js';

export const flagRule = z.union([z.boolean(), z.stringbool()], 'must be true or false').optional();

export const dryRunRule = flagRule.describe('Only count, and change nothing.');

export const bulkRule = filterRule.extend({
  ...stampRule.shape,
  cursor: textRule.optional().describe('The `nextCursor` of the step before.'),
  dryRun: dryRunRule,
  force: flagRule.describe('Also act where a guard would leave a row, or refuse the request.'),
  held: flagRule.describe('For `dismiss` and `erase`: take held deliveries, and nothing else.'),
});

export const eraseRule = bulkRule.extend({
  withEmitted: flagRule.describe('Also erase the emitted events that `containing` would spare.'),
  unverified: flagRule.describe('Erase unverified deliveries, and nothing else. Filter only by source and time.'),
});

export type BulkRequest = z.output<typeof eraseRule>;

/** What was done to some rows, or in a dry run what would be. */
export interface Effect
  extends Partial<Pick<Outcome, 'errors' | 'releases' | 'conflicts' | 'duplicates' | 'interrupted' | 'left'>> {
  changed: Position[];
  /** Those of the changed jobs that wait for a timer. */
  timers?: Position[];
  /** Further ids under which the action is to be found. */
  alsoAbout?: string[];
}

/** How a verb carries out one request. */
export interface Plan {
  find: Finder;
  /** Added to the request's filter. Verbs that start work go oldest first, and those that end work newest first. */
  narrow: Filter;
  /** For slow work: how many rows `apply` takes at once, so that a step can end in time. */
  rowsAtOnce?: number;
  apply(rows: Position[]): Promise<Effect>;
}

/** Throws a Problem if the request makes no sense for this verb. */
export type Planner = (request: BulkRequest, sql: Sql, admin: Admin, progress: Progress) => Plan | Promise<Plan>;

/** Does the next step of a bulk action, or with `dryRun` says what that step would do. */
export type Stepper = (admin: Admin, request: BulkRequest, actor: string) => Promise<Step>;
