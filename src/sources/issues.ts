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
// `z.validate` is several times faster than a parse, but it may collect an issue for each value before it answers.
const MAX_VALIDATED_BYTES = 64 * 1024;

export const issue = (message: string, path = ''): Issue[] => [
  { path: path.slice(0, MAX_ISSUE_LENGTH), message: message.slice(0, MAX_ISSUE_LENGTH) },
];

/** `bytes` is the size of the body that the payload was parsed from. */
export type Check = (payload: unknown, bytes: number) => Issue[] | undefined;

/** Returns the function that gives a payload's first issues, or nothing if the payload fits. */
export function checkFor(schema: z.ZodType): Check {
  const compiled = z.compile(schema);
  const limited = limitIssues(schema);
  return (payload, bytes) => {
    if (bytes <= MAX_VALIDATED_BYTES && z.validate(compiled, payload)) return undefined;
    const issues = z.safeParse(limited, payload).error?.issues.slice(0, MAX_ISSUES);
    return issues?.flatMap(({ message, path }) => issue(message, path.join('.')));
  };
}
