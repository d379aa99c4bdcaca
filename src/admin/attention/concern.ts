import type * as z from 'zod';
import { formatAge, formatTime } from '../format.js';
import type * as wire from '../wire/index.js';

/** One thing that needs attention. */
export type Concern = z.output<typeof wire.Concern>;

export const agoText = (time: Date | string) => formatAge(time).replace(/^now$/, 'just now');

/** Words that say since when, for the end of a sentence. */
export const sinceText = (time: Date | string | null) => (time ? ` since ${formatTime(time)} (${agoText(time)})` : '');

/** A concern for a terminal: what is wrong on one line, and the fix on the next. */
export const concernText = ({ text, fix, command }: Pick<Concern, 'text' | 'fix' | 'command'>) =>
  [text, fix, ...(command ? [`Run: ${command}`] : [])].join('\n');
