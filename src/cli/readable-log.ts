import type { DestinationStream } from 'pino';
import { printable } from '../telemetry/printable.js';

/** The log for a terminal. It lives here so that an app that bundles the library does not bundle pino-pretty. */
export async function readableLines(): Promise<DestinationStream> {
  const { prettyFactory } = await import('pino-pretty');
  const format = prettyFactory({ ignore: 'pid,hostname', singleLine: true, translateTime: 'SYS:HH:MM:ss' });
  const makeSafe = (_key: string, value: unknown) => (typeof value === 'string' ? printable(value) : value);
  return { write: (line) => process.stdout.write(format(JSON.parse(line, makeSafe))) };
}
