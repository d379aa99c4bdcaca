import { Cron } from 'croner';
import { messageOf, suggest } from '../runtime/user-error.js';

export const TICK = 'inbox:tick';

/** When a cron handler runs. */
export interface CronRule {
  expression: string;
  timeZone: string;
}

const EXAMPLE = "For 02:00 every day, write cron: '0 2 * * *'.";

const parse = ({ expression, timeZone }: CronRule) => new Cron(expression, { timezone: timeZone });

function timeZoneProblem(timeZone: string): string | undefined {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return undefined;
  } catch {
    const hint = suggest(timeZone, Intl.supportedValuesOf('timeZone'));
    return `timeZone "${timeZone}" is not a time zone.${hint || ' Use a name such as "America/New_York".'}`;
  }
}

function expressionProblem(expression: string): string | undefined {
  const why = (reason: string) => `cron "${expression}" ${reason}. ${EXAMPLE}`;
  // The library would read a text with ":" as a single date.
  if (!/^[^\s:]+( [^\s:]+){4,5}$/.test(expression)) return why('must have five fields, or six with the seconds first');
  try {
    return parse({ expression, timeZone: 'UTC' }).nextRun() ? undefined : why('names a day that never comes');
  } catch (error) {
    return why(`cannot be read: ${messageOf(error).replace(/^CronPattern: |\.$/g, '')}`);
  }
}

export const cronProblems = ({ expression, timeZone }: CronRule): string[] =>
  [expressionProblem(expression), timeZoneProblem(timeZone)].filter((problem) => problem !== undefined);

/** The first time of the rule after `now`. */
export const nextTickAfter = (rule: CronRule, now: Date): Date | null => parse(rule).nextRun(now);

/** The latest time of the rule up to `now`. */
export function lastTickUpTo(rule: CronRule, now: Date): Date | undefined {
  // The library leaves out a time that equals the given time, and no two times are within one second.
  return parse(rule).previousRuns(1, new Date(now.getTime() - now.getMilliseconds() + 1))[0];
}
