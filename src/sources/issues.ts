import * as z from 'zod';
import { limitIssues, MAX_ISSUES } from './issue-limit.js';

/** One reason why a payload does not fit its schema. */
export interface Issue {
  /** The field, such as `data.records.3.total`. Empty for the payload as a whole. */
  path: string;
  /** What is wrong with the field. It may quote the payload. */
  message: string;
}

const MAX_ISSUE_LENGTH = 500;

export const issue = (message: string, path = ''): Issue[] => [
  { path: path.slice(0, MAX_ISSUE_LENGTH), message: message.slice(0, MAX_ISSUE_LENGTH) },
];

export type Check = (payload: unknown) => Issue[] | undefined;

/** Returns the function that gives a payload's first issues, or nothing if the payload fits. */
export function checkFor(schema: z.ZodType): Check {
  const limited = limitIssues(schema);
  // `z.validate` is faster than a parse, but it may collect every issue before it answers. So it gets only the schemas
  // that have no collection to limit.
  const compiled = limited === schema ? z.compile(schema) : undefined;
  return (payload) => {
    if (compiled && z.validate(compiled, payload)) return undefined;
    const issues = z.safeParse(limited, payload).error?.issues.slice(0, MAX_ISSUES);
    return issues?.flatMap(({ message, path }) => issue(message, path.join('.')));
  };
}
