import { inspect } from 'node:util';
import type { Logger } from './log.js';

/** Only `message` may quote a payload, so the rest is fit for logs and alerts. */
export interface ErrorReport {
  name: string;
  code?: string | undefined;
  frames: string[];
  message: string;
}

const MAX_MESSAGE_LENGTH = 4_000;
const MAX_FRAMES = 12;
// This package's folder, spelt as stack frames spell it. A bundle has none: there our code and the user's are one file.
const OWN_CODE = /^ {4}at (?:.*? \()?(.+[/\\])telemetry[/\\]describe-error\.[jt]s:/m.exec(
  String(new Error().stack),
)?.[1];

const asWord = (value: unknown) =>
  (typeof value === 'string' || typeof value === 'number') && /^[\w.$-]{1,64}$/.test(String(value))
    ? String(value)
    : undefined;

function framesOf({ stack, message }: Error): string[] {
  if (typeof stack !== 'string') return [];
  // The message comes first, and its lines could pass for frames.
  const at = stack.indexOf(message);
  return stack
    .slice(at < 0 ? 0 : at + message.length)
    .split('\n')
    .slice(1)
    .filter((line) => line.length < 500 && /^ {4}at .*:\d+:\d+\)?$/.test(line))
    .slice(0, MAX_FRAMES)
    .map((line) => line.trim());
}

function describe(thrown: unknown): ErrorReport {
  if (!(thrown instanceof Error)) return { name: 'NonError', frames: [], message: `Threw ${inspect(thrown)}` };
  const cause = thrown.cause instanceof Error ? thrown.cause : undefined;
  const codeOf = (error?: Error) => asWord((error as NodeJS.ErrnoException | undefined)?.code);
  return {
    name: asWord(/^error$/i.test(thrown.name) ? thrown.constructor.name : thrown.name) ?? 'Error',
    code: codeOf(thrown) ?? codeOf(cause),
    frames: framesOf(thrown),
    message: cause ? `${thrown.message}\nCaused by: ${cause.message}` : String(thrown.message),
  };
}

/** Takes whatever a handler may throw. */
export function describeError(thrown: unknown): ErrorReport {
  try {
    const report = describe(thrown);
    return { ...report, message: report.message.slice(0, MAX_MESSAGE_LENGTH) };
  } catch {
    return { name: 'NonError', frames: [], message: 'Threw a value that cannot be read.' };
  }
}

const isUsersFrame = (frame: string) => !/node_modules|node:/.test(frame) && !(OWN_CODE && frame.includes(OWN_CODE));

/** The file and line of the user's own code where it happened. */
export function placeOf({ frames }: ErrorReport): string | undefined {
  const frame = frames.find(isUsersFrame);
  return frame && /([^/\\(]+:\d+):\d+\)?$/.exec(frame)?.[1];
}

/** What dead jobs are grouped by. */
export function summaryOf(report: ErrorReport): string {
  const place = placeOf(report);
  return [report.name, report.code, place && `at ${place}`].filter(Boolean).join(' ');
}

export interface LoggedError extends Omit<ErrorReport, 'message'> {
  message?: string;
  /** In place of the message: the command that shows it. */
  see?: string | undefined;
}

/**
 * What the log may say of an error. A message can quote a payload, so it shows only while developing or debugging.
 * Give `eventId` if the message is stored with that event.
 */
export function errorForLog(report: ErrorReport, log: Logger, logsMessages: boolean, eventId?: string): LoggedError {
  const { name, code, message, frames } = report;
  if (log.isLevelEnabled('debug')) return { message, name, code, frames };
  if (logsMessages) return { message, name, code, frames: frames.filter(isUsersFrame) };
  return { name, code, frames, see: eventId && `webhook-inbox show ${eventId}` };
}
