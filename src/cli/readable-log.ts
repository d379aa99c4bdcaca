import { sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { DestinationStream } from 'pino';
import type { LoggedError } from '../telemetry/describe-error.js';
import { printable } from '../telemetry/printable.js';

const INDENT = '    ';

const isLoggedError = (error: unknown): error is LoggedError => Array.isArray((error as LoggedError | null)?.frames);

/** A terminal opens a path that is relative to its folder, and such a path is quicker to read. */
const shorten = (frame: string) =>
  frame.replace(`${pathToFileURL(process.cwd())}/`, '').replace(process.cwd() + sep, '');

/** An error as Node prints one. Every line is indented, so that a message cannot pass for a line of the log. */
function linesOf({ name, code, message, frames, see }: LoggedError): string {
  const heading = [name, code].filter(Boolean).join(' ') + (message ? `: ${message}` : '');
  const lines = [
    ...heading.split(/\r?\n/),
    ...frames.map((frame) => INDENT + shorten(String(frame))),
    ...(see ? [`For the message, run: ${see}`] : []),
  ];
  return lines.map((line) => `${INDENT}${printable(line)}\n`).join('');
}

/** The log for a terminal. It lives here so that an app that bundles the library does not bundle pino-pretty. */
export async function readableLines(): Promise<DestinationStream> {
  const { prettyFactory } = await import('pino-pretty');
  const format = prettyFactory({ ignore: 'pid,hostname', singleLine: true, translateTime: 'SYS:HH:MM:ss' });
  const makeSafe = (_key: string, value: unknown) => (typeof value === 'string' ? printable(value) : value);
  return {
    write(line) {
      const { error } = JSON.parse(line);
      const fields = JSON.parse(line, makeSafe);
      if (isLoggedError(error)) delete fields.error;
      process.stdout.write(format(fields) + (isLoggedError(error) ? linesOf(error) : ''));
    },
  };
}
