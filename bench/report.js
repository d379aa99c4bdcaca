// The results, as Markdown tables. The file is written again after each row, so a run that is stopped loses nothing.
import { writeFileSync } from 'node:fs';
import { OPTIONS } from './options.js';

export const whole = (value) => Math.round(value).toLocaleString('en-US');
export const percent = (value, usual) => `${whole((100 * value) / usual)}%`;
export const inSeconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
export const figure = (value) =>
  Number.isFinite(value) ? value.toLocaleString('en-US', { maximumSignificantDigits: 3 }) : '';

export const COST_COLUMNS = ['Node µs', 'Postgres µs'];
/** The CPU time for each event, job or call. */
export const costOf = ({ nodeMicros, postgresMicros }) => [nodeMicros, postgresMicros];

/** A table whose rows are a label, a result in words and, where it applies, `costOf` something. */
export const tableOfResults = (title) => ({ title, columns: ['Measurement', 'Result', ...COST_COLUMNS] });

const rowsByTable = new Map();
let heading = '';

const lineOf = (cells) => `| ${cells.join(' | ')} |`;
const textsOf = ({ columns }, row) => columns.map((_, at) => (typeof row[at] === 'string' ? row[at] : figure(row[at])));

function markdownOf([table, rows]) {
  const alignments = table.columns.map((_, at) => (rows.some((row) => typeof row[at] === 'number') ? '--:' : '---'));
  const lines = [lineOf(table.columns), `|${alignments.join('|')}|`, ...rows.map((row) => lineOf(textsOf(table, row)))];
  return `## ${table.title}\n\n${lines.join('\n')}\n`;
}

export function startReport(text) {
  heading = text;
  console.log(`${text}\nThe results go to ${OPTIONS.out}`);
}

let printedLast;

/** A table with `isAppendix` comes after the other tables. */
export function addRow(table, row) {
  rowsByTable.set(table, [...(rowsByTable.get(table) ?? []), row]);
  const tables = [...rowsByTable].sort(([a], [b]) => Boolean(a.isAppendix) - Boolean(b.isAppendix));
  writeFileSync(OPTIONS.out, [`${heading}\n`, ...tables.map(markdownOf)].join('\n'));
  if (table.isQuiet) return;
  if (table !== printedLast) console.log(`\n${lineOf(table.columns)}`);
  printedLast = table;
  console.log(lineOf(textsOf(table, row)));
}
