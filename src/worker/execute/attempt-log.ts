import type { DestinationStream } from 'pino';
import type { Logger } from '../../telemetry/log.js';

const MAX_LENGTH = 16_000;

/** The app may bring another copy of pino, whose symbols differ from ours. So the symbol is found by its name. */
function streamKeyOf(log: object | null): symbol | undefined {
  if (!log) return undefined;
  const own = Object.getOwnPropertySymbols(log).find(({ description }) => description === 'pino.stream');
  return own ?? streamKeyOf(Object.getPrototypeOf(log));
}

/** Keeps the last lines that one attempt logs. It reads pino's finished lines, so the app's `redact` applies to them too. */
export class AttemptLog {
  readonly logger: Logger;
  #text = '';

  /** `logger` must be a child that only this attempt uses. */
  constructor(logger: Logger) {
    this.logger = logger;
    const key = streamKeyOf(logger);
    if (!key) return;
    const streams = logger as unknown as Record<symbol, DestinationStream>;
    const stream = streams[key] as DestinationStream;
    const write = (line: string) => {
      this.#keep(line);
      return stream.write(line);
    };
    streams[key] = new Proxy(stream, {
      get(target, name) {
        const value = name === 'write' ? write : Reflect.get(target, name);
        return typeof value === 'function' ? value.bind(target) : value;
      },
    });
  }

  #keep(line: string): void {
    this.#text += line.length > MAX_LENGTH ? `${line.slice(0, MAX_LENGTH - 2)}…\n` : line;
    if (this.#text.length > 4 * MAX_LENGTH) this.#text = this.text;
  }

  /** The last lines that fit the limit, as pino wrote them. A line that is longer than the limit is cut. */
  get text(): string {
    const excess = this.#text.length - MAX_LENGTH;
    return excess > 0 ? this.#text.slice(this.#text.indexOf('\n', excess - 1) + 1) : this.#text;
  }
}
