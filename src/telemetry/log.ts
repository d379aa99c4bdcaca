import { type DestinationStream, destination, type Logger, pino } from 'pino';

export type { Logger };

// If nothing reads standard output, lines beyond this limit are dropped, so that they do not fill the memory.
const MAX_UNWRITTEN_BYTES = 32 * 2 ** 20;
// Under load, a write for each line would cost more than making the line.
const GATHER_MS = 10;

/** JSON lines, written in the background, several at a time. */
function openJsonLines(): DestinationStream {
  let lines = '';
  const flush = () => {
    if (lines) output.write(lines);
    lines = '';
  };
  // Ahead of pino's own listener, which then writes out what `output` holds.
  process.prependListener('exit', flush);
  const output = destination({ sync: false, maxLength: MAX_UNWRITTEN_BYTES, maxWrite: 2 ** 20 });
  return {
    write(line) {
      if (!lines) setTimeout(flush, GATHER_MS);
      lines += line;
    },
  };
}

let jsonLines: DestinationStream | undefined;

export function createLog(level: string, lines?: DestinationStream): Logger {
  if (!lines) jsonLines ??= openJsonLines();
  return pino({ level }, lines ?? jsonLines);
}
