// The model test from the command line. It uses TEST_DATABASE_URL, or else starts a Postgres of its own.
import { resolve } from 'node:path';
import { Command, Option } from 'commander';
import { ROOT } from '../support/child.js';
import { startPostgres } from '../support/postgres.js';
import { openLab } from './lab.js';
import { play } from './play.js';
import { KEY_PLANS } from './scenarios.js';
import { describeFailure, RUNS_AT_ONCE, search, shrink } from './search.js';

function seedsIn(text) {
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
  if (!(Number(first) <= Number(last))) program.error('--seeds takes a number, or a range such as 1-20.');
  return Array.from({ length: last - first + 1 }, (_, index) => Number(first) + index);
}
const countIn = (text) => (/^[1-9]\d*$/.test(text) ? Number(text) : program.error(`${text} is not a count.`));

const program = new Command()
  .option('--seeds <range>', 'a seed, or a range such as 1-20', '1-20')
  .option('--runs <count>', 'scenarios for each seed', countIn, 15)
  .option('--at-once <count>', 'scenarios that play side by side', countIn, RUNS_AT_ONCE)
  .option('--build <folder>', 'test the dist/ in this folder', (folder) => resolve(folder), ROOT)
  .option('--without <names...>', 'steps and handlers to leave out')
  .option('--focus <names...>', 'put one of these handlers into every scenario')
  .addOption(
    new Option('--keys <plans...>', 'what the scenarios do with encryption keys, in turn (default: all)').choices(
      Object.keys(KEY_PLANS),
    ),
  )
  .option('--only <text>', 'report only the invariants that have this text in their names', '')
  .option('--no-shrink', 'print failures as they were found')
  .option('--play <scenario>', 'play this one scenario, and shrink it if it fails', JSON.parse)
  .option('--history', 'with --play: print every request, call and log line, and do not shrink');
const options = program.parse().opts();
const seeds = seedsIn(options.seeds);

function printHistory({ deliveries, emits, timerCalls, actions, calls, faults, encryptRuns, logs, end, events }) {
  const lines = [
    ...deliveries.map((each) => [each.sentAt, 'deliver', each.document, each.edition, each.answer?.text]),
    ...emits.map((each) => [each.sentAt, 'emit', each.key, each.group, each.via, each.answer?.text]),
    ...timerCalls.map((each) => [each.sentAt, 'move a timer', each.key, each.delayMs, each.via, each.answer?.text]),
    ...actions.map((each) => [each.sentAt, each.verb, each.fields, each.preview?.count, each.answer?.text]),
    ...calls.map((each) => [each.startedAt, 'call', each.name, each.jobs.map(({ eventId }) => eventId)]),
    ...calls.map((each) => [each.endedAt, each.how, each.name, each.jobs.map(({ eventId }) => eventId)]),
    ...faults.map((each) => [each.at, each.kind, each.text]),
    ...encryptRuns.map((each) => [each.startedAt, 'encrypt', each.wasKilled ? 'killed' : each.result?.output]),
  ].sort(([a], [b]) => a - b);
  for (const [at, ...rest] of lines) console.log(Math.round(at - lines[0][0]), JSON.stringify(rest));
  for (const line of logs) console.log(line);
  for (const { id, type, dedupeKey, parentId, erasedBy, jobs } of events)
    console.log(id, type, dedupeKey, parentId, erasedBy, ...jobs.map(({ handler, state }) => `${handler}:${state}`));
  console.table(end?.effects, ['role', 'eventId', 'document', 'amount']);
}

const postgres = process.env.TEST_DATABASE_URL
  ? undefined
  : await startPostgres({ max_connections: 300, fsync: 'off' });
const lab = await openLab(postgres?.url ?? process.env.TEST_DATABASE_URL, options.build);
// Exiting kills the replicas. A frozen one would not notice that this process has gone.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const reported = new Set();
async function report(failures) {
  for (const failure of failures.filter(
    ({ invariant }) => invariant.includes(options.only) && !reported.has(invariant),
  )) {
    reported.add(failure.invariant);
    const shortest = options.shrink && !options.history ? await shrink(lab, failure, options.atOnce) : failure;
    console.log(`\n${describeFailure(shortest, options.build)}\n`);
  }
}

try {
  if (options.play) {
    const broken = await play(lab, options.play, options.history ? printHistory : undefined);
    await report(broken);
  }
  for (const seed of options.play ? [] : seeds) {
    const startedAt = Date.now();
    const onFailure = ({ run, invariant, detail }) => console.log(`Seed ${seed}, run ${run}: ${invariant}. ${detail}`);
    const failures = await search(lab, { ...options, seed, runsAtOnce: options.atOnce, onFailure });
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    console.log(`Seed ${seed}: ${options.runs} runs in ${seconds} s, ${failures.length} broken invariants`);
    await report(failures);
  }
  if (reported.size === 0) console.log(options.only ? 'No such invariant broke.' : 'Every promise held.');
} finally {
  await lab.close();
  await postgres?.remove();
}
process.exit(reported.size === 0 ? 0 : 1);
