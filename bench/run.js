import { availableParallelism, cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { query, startPostgres } from '../test/support/postgres.js';
import { findProgram } from '../test/support/programs.js';
import { quantile, withDatabase } from './measure.js';
import { SCENARIOS } from './scenarios.js';
import { withSlowDisk } from './slow-disk.js';
import { ADMIN } from './solo/admin.js';
import { CLIFFS } from './solo/cliffs.js';
import { FEATURES } from './solo/features.js';
import { GROWTH } from './solo/growth.js';
import { WORKFLOWS } from './solo/workflows.js';

// Measurements of the inbox against itself. Each returns rows of a label and a figure.
const SOLO = { ...CLIFFS, ...FEATURES, ...WORKFLOWS, ...GROWTH, ...ADMIN };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string' },
    seconds: { type: 'string', default: '5' },
    only: { type: 'string' },
  },
});
const options = { rounds: Number(values.rounds ?? 3), seconds: Number(values.seconds) };
const known = [...Object.keys(SCENARIOS), ...Object.keys(SOLO)];
const chosen = positionals.length > 0 ? positionals : known.filter((name) => name !== 'endurance');
if (!chosen.every((name) => known.includes(name))) throw new Error(`The measurements are: ${known.join(', ')}.`);
if (!findProgram('wrk')) throw new Error('wrk was not found. Install it, as with: apt-get install wrk');

const COLUMNS = {
  rate: 'Events/s',
  p50: 'p50 ms',
  p99: 'p99 ms',
  toHandler: 'To handler, ms',
  nodeMicros: 'Node µs each',
  peakMb: 'Peak MB',
};
const figure = (value) => (value === undefined ? '' : value.toLocaleString('en-US', { maximumSignificantDigits: 3 }));
const printRow = (cells) => console.log(`| ${cells.join(' | ')} |`);

async function compare(postgres, { title, prepare, contenders, rounds }) {
  const measure = prepare(options);
  const results = new Map((values.only ? [values.only] : contenders).map((name) => [name, []]));
  for (let round = 0; round < Number(values.rounds ?? rounds); round++) {
    const order = round % 2 === 0 ? [...results] : [...results].reverse();
    for (const [name, measured] of order) measured.push(await withDatabase(postgres, (url) => measure(name, url)));
  }
  const median = (name, column) => quantile(results.get(name)?.map((round) => round[column]) ?? [], 0.5);
  const ratio =
    median('webhook-inbox', 'rate') / Math.max(median('pg-boss', 'rate'), median('graphile-worker', 'rate') ?? 0);
  console.log(`\n${title}${ratio ? `: ${ratio.toFixed(1)} times the better peer` : ''}\n`);
  printRow(['', ...Object.values(COLUMNS), 'Range of rates']);
  for (const [name, rounds] of results) {
    const range = rounds[0].rate
      ? [0, 1]
          .map((end) =>
            figure(
              quantile(
                rounds.map(({ rate }) => rate),
                end,
              ),
            ),
          )
          .join('–')
      : '';
    printRow([name, ...Object.keys(COLUMNS).map((column) => figure(median(name, column))), range]);
  }
}

const postgres = await startPostgres();
try {
  const [{ server_version: version }] = await query(postgres.url, 'show server_version');
  console.log(
    `${availableParallelism()} × ${cpus()[0].model} (${process.arch}), ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}, Postgres ${version}`,
  );
  for (const name of chosen) {
    const scenario = SCENARIOS[name];
    if (scenario?.syncDelayMs) await withSlowDisk(scenario.syncDelayMs, (slow) => compare(slow, scenario));
    else if (scenario) await compare(postgres, scenario);
    else for (const row of await SOLO[name](postgres, options)) printRow(row);
  }
} finally {
  await postgres.remove();
}
process.exit();
