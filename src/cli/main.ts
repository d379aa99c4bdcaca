#!/usr/bin/env node
// Each command is loaded when it is run, so that --help stays quick.
import { createRequire } from 'node:module';
import { type Command, program } from 'commander';
import { UserError } from '../runtime/user-error.js';
import { printableLines } from '../telemetry/printable.js';

const { version } = createRequire(import.meta.url)('../../package.json');

program
  .name('webhook-inbox')
  .description('Verifies, dedupes and stores webhooks in Postgres, then runs your handlers.')
  .version(version)
  .showHelpAfterError('Run it with --help to see what it takes.');

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

program.commandsGroup('Set up and run:');
program
  .command('serve')
  .description('receive deliveries and run handlers')
  .option('--watch', 'restart when a handler, a source or .env changes')
  .action(async ({ watch }) =>
    watch ? (await import('./commands/watch.js')).serveAndWatch() : (await import('./commands/serve.js')).serve(),
  );
program
  .command('init')
  .description('make a project, overwriting nothing')
  .argument('[folder]', 'where', '.')
  .action(async (folder) => (await import('./commands/init.js')).init(folder));
program
  .command('send')
  .description('sign and post a sample, or a file')
  .argument('<type>', 'such as talonic:run.completed; with a file, the source is enough')
  .argument('[file]', 'a body to send as it is')
  .option('--url <url>', 'where the service is, if not on this machine')
  .option('--header <line>', 'an extra header, as "Name: value"', collect)
  .action(async (type, file, options) => (await import('./commands/send.js')).send(type, file, options));
program
  .command('migrate')
  .description('bring the database up to date, as serve does at start')
  .action(async () => (await import('./commands/migrate.js')).migrate());
program
  .command('doctor')
  .description('check the set-up, or which key signed a body')
  .option('--body <file>', 'a saved body')
  .option('--signature <value>', 'the signature header that came with it')
  .action(async (options) => (await import('./commands/doctor/index.js')).doctor(options));

program.commandsGroup('Operate a running service:');
const client = (name: string, description: string) =>
  program.command(name).description(description).option('--json', 'print JSON, for scripts');

const filtered = (command: Command) =>
  command
    .option('--source <name>', 'from this source')
    .option('--type <type>', 'of this type, or a prefix ending in *')
    .option('--handler <name>', 'with a job of this handler')
    .option('--state <state>', 'with a job that is pending, running, done, dead or missed')
    .option('--since <time>', 'received from then on: 2h, 7d, 2027-01-31 or 2027-01-31T09:30:00Z')
    .option('--until <time>', 'received before then')
    .option('--containing <text>', "whose body holds this text, such as a document's id");

const listing = (name: string, description: string) =>
  filtered(client(name, description))
    .option('--limit <count>', 'how many, newest first', '50')
    .option('--cursor <cursor>', 'go on from an earlier listing');

const bulk = (name: string, description: string) =>
  filtered(client(name, description))
    .argument('[id]', 'only this one')
    .option('-y, --yes', 'do not ask')
    .option('--dry-run', 'only count');

client('status', 'show handlers, backlogs and sources').action(async (options) =>
  (await import('./commands/status.js')).status(options),
);
listing('events', 'list events').action(async (options) => (await import('./commands/events.js')).events(options));
client('show', 'show an event or a held delivery')
  .argument('<id>')
  .option('--raw', 'print only the exact bytes')
  .action(async (id, options) => (await import('./commands/show.js')).show(id, options));
listing('jobs', 'list jobs').action(async (options) => (await import('./commands/jobs.js')).jobs(options));
bulk('replay', 'run dead jobs again, or with --state, done or missed ones').action(async (id, options) =>
  (await import('./commands/replay.js')).replay(id, options),
);
listing('held', 'list held deliveries').action(async (options) => (await import('./commands/held.js')).held(options));
client('release', 'check invalid deliveries again, or make conflicts events of their own')
  .argument('<id...>')
  .option('--force', 'even if that runs a handler that is not replayable')
  .action(async (ids, options) => (await import('./commands/release.js')).release(ids, options));
client('pause', "make a handler's jobs wait")
  .argument('<handler>')
  .action(async (name, options) => (await import('./commands/pause.js')).setPaused(name, true, options));
client('resume', 'end a pause')
  .argument('<handler>')
  .action(async (name, options) => (await import('./commands/pause.js')).setPaused(name, false, options));
client('forget', 'drop a handler that no longer runs, and cancel its jobs')
  .argument('<handler>')
  .action(async (name, options) => (await import('./commands/forget.js')).forget(name, options));
bulk('erase', 'remove bodies, held copies and error messages for good').action(async (id, options) =>
  (await import('./commands/erase.js')).erase(id, options),
);

// A reader such as `head` may leave before the output ends.
process.stdout.on('error', () => process.exit());

try {
  await program.parseAsync();
} catch (error) {
  console.error(error instanceof UserError ? printableLines(error.message) : error);
  process.exitCode = 1;
}
// A handler's own timers and connections must not keep a finished command alive.
process.stdout.write('', () => process.exit());
