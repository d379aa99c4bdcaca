import { type DestinationStream, destination, type Logger, pino } from 'pino';
import { printable } from './printable.js';

export type { Logger };

// If nothing reads standard output, lines past this are dropped rather than piled up in memory.
const MAX_UNWRITTEN_BYTES = 32 * 2 ** 20;

/** JSON lines, written in the background. */
export function jsonLines(): DestinationStream {
  return destination({ sync: false, maxLength: MAX_UNWRITTEN_BYTES });
}

export async function readableLines(): Promise<DestinationStream> {
  const { prettyFactory } = await import('pino-pretty');
  const format = prettyFactory({ ignore: 'pid,hostname', singleLine: true, translateTime: 'SYS:HH:MM:ss' });
  const makeSafe = (_key: string, value: unknown) => (typeof value === 'string' ? printable(value) : value);
  return { write: (line) => process.stdout.write(format(JSON.parse(line, makeSafe))) };
}

export function createLog(level: string, lines: DestinationStream = jsonLines()): Logger {
  return pino({ level }, lines);
}
