// Usage: node bench/run.js [measurement…] [--list] [--rounds N] [--seconds N] [--only a,b] [--scale 0.01] [--out FILE]
import { availableParallelism, cpus, totalmem } from 'node:os';
import { query } from '../test/support/postgres.js';
import { findProgram } from '../test/support/programs.js';
import { CONTENDERS } from './contenders.js';
import { sum } from './measure.js';
import { OPTIONS } from './options.js';
import { withPostgres } from './postgres.js';
import { addRow, startReport } from './report.js';
import { HEADLINES, VARIANTS } from './scenarios.js';
import { ADMIN } from './solo/admin.js';
import { CLIFFS } from './solo/cliffs.js';
import { ENCRYPTION } from './solo/encryption.js';
import { FEATURES } from './solo/features.js';
import { GROWTH } from './solo/growth.js';
import { REPLICAS } from './solo/replicas.js';
import { WORKFLOWS } from './solo/workflows.js';

// A measurement's `run` resolves to rows for its `table`. `takesSeconds` is an estimate for two idle cores. A
// measurement with `onlyByName` is not part of the whole run.
const MEASUREMENTS = {
  ...HEADLINES,
  ...ENCRYPTION,
  ...CLIFFS,
  ...REPLICAS,
  ...GROWTH,
  ...WORKFLOWS,
  ...FEATURES,
  ...VARIANTS,
  ...ADMIN,
};
const DURATIONS = { title: 'The run', columns: ['Measurement', 'Seconds', 'Error'], isAppendix: true, isQuiet: true };

const known = Object.keys(MEASUREMENTS);
const chosen = OPTIONS.names.length > 0 ? OPTIONS.names : known.filter((name) => !MEASUREMENTS[name].onlyByName);
if (!chosen.every((name) => known.includes(name))) throw new Error(`The measurements are: ${known.join(', ')}.`);
if (OPTIONS.only?.some((name) => !CONTENDERS[name]))
  throw new Error(`--only takes some of these, with commas: ${Object.keys(CONTENDERS).join(', ')}.`);

if (OPTIONS.list) {
  for (const [name, { takesSeconds, onlyByName }] of Object.entries(MEASUREMENTS))
    console.log(`${name.padEnd(20)}${String(takesSeconds).padStart(4)} s${onlyByName ? ', only by name' : ''}`);
  console.log(
    `This run would take about ${Math.round(sum(chosen.map((name) => MEASUREMENTS[name].takesSeconds)) / 60)} minutes.`,
  );
  process.exit();
}
if (!findProgram('wrk')) throw new Error('wrk was not found. Install it, as with: apt-get install wrk');
// Each running server has a listener that stops it at exit.
process.setMaxListeners(20);
// An exit stops the servers and removes the scratch files, which a signal alone would not do.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

await withPostgres({}, async (postgres) => {
  const [{ server_version: version }] = await query(postgres.url, 'show server_version');
  startReport(
    `${availableParallelism()} × ${cpus()[0].model} (${process.arch}), ${Math.round(totalmem() / 2 ** 30)} GiB, ` +
      `Node ${process.version}, Postgres ${version}. Rounds of ${OPTIONS.seconds} s, at scale ${OPTIONS.scale}.`,
  );
  for (const name of chosen) {
    const { table, run } = MEASUREMENTS[name];
    const startedAt = Date.now();
    let failure = '';
    try {
      for (const row of await run(postgres)) addRow(table, row);
    } catch (error) {
      // The other measurements are still worth having.
      console.error(`The measurement ${name} failed.`, error);
      [failure] = error.message.split('\n');
      process.exitCode = 1;
    }
    addRow(DURATIONS, [name, (Date.now() - startedAt) / 1000, failure]);
  }
});
process.exit();
