import Table from 'cli-table3';
import { printable, printableLines } from '../telemetry/printable.js';

export interface OutputOptions {
  json?: boolean;
}

const MAX_CELL = 90;
// The last column may be wider, because it moves no other column. It holds the messages and reasons that tell rows apart.
const MAX_LAST_CELL = 300;

const shorten = (text: string, max: number) => (text.length > max ? `${text.slice(0, max - 1)}…` : text);

/** Everything that the commands show goes through here or `note`, so no sender's text can drive the terminal. */
export function print(text = ''): void {
  process.stdout.write(`${printableLines(text)}\n`);
}

/** For people, on standard error, where it does not get into a script's input. */
export function note(text: string): void {
  process.stderr.write(`${printableLines(text)}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
}

export function printResult({ json }: OutputOptions, value: unknown, text: string): void {
  if (json) printJson(value);
  else print(text);
}

export type Columns<Row> = Record<string, (row: Row) => string | number | null | undefined>;

const BORDERS =
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid middle';

export function printTable<Row>(rows: Row[], columns: Columns<Row>): void {
  const table = new Table({
    head: Object.keys(columns),
    chars: Object.fromEntries(BORDERS.split(' ').map((border) => [border, ''])),
    style: { head: [], border: [], compact: true, 'padding-left': 0, 'padding-right': 2 },
  });
  const cells = Object.values(columns);
  for (const row of rows) {
    const texts = cells.map((cell) => String(cell(row) ?? '-').replace(/\s*\n\s*/g, ' '));
    table.push(texts.map((text, n) => printable(shorten(text, n < cells.length - 1 ? MAX_CELL : MAX_LAST_CELL))));
  }
  print(table.toString().replace(/ +$/gm, ''));
}

/** Returns a function that reports on work which has taken more than a moment, at most once a second. */
export function progress(): (text: string) => void {
  let shownAt = Date.now();
  return (text) => {
    if (Date.now() - shownAt < 1_000) return;
    shownAt = Date.now();
    note(text);
  };
}
