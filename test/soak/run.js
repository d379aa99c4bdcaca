// `npm run soak`: a great many events through crashes (load.js), and then the long model test (../model/run.js).
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Command, Option } from 'commander';

const PARTS = {
  load: {
    file: 'load.js',
    options: {
      events: 'how many events to send',
      kills: 'how often a replica is killed',
      freezes: 'how often a replica is frozen',
      crashes: 'how often Postgres crashes',
      seed: 'decides where the faults fall',
      sabotage: 'test a copy of the product that has this fault',
    },
    encrypted: ['--encrypted'],
  },
  model: {
    file: '../model/run.js',
    options: { seeds: 'a seed, or a range such as 1-20', runs: 'scenarios for each seed' },
    encrypted: ['--keys', 'fixed', 'turn-on', 'rotate'],
  },
};

const program = new Command()
  .addOption(new Option('--only <part>', 'run one part').choices(Object.keys(PARTS)))
  .option('--encrypted', 'give the load, and every scenario of the model test, an encryption key');
for (const [part, { options }] of Object.entries(PARTS))
  for (const [name, meaning] of Object.entries(options)) program.option(`--${name} <value>`, `${part}: ${meaning}`);
const given = program.parse().opts();

for (const [part, { file, options, encrypted }] of Object.entries(PARTS)) {
  if (given.only && given.only !== part) continue;
  const flags = Object.keys(options).flatMap((name) => (name in given ? [`--${name}`, given[name]] : []));
  if (given.encrypted) flags.push(...encrypted);
  const script = fileURLToPath(new URL(file, import.meta.url));
  if (spawnSync(process.execPath, [script, ...flags], { stdio: 'inherit' }).status !== 0) process.exitCode = 1;
}
