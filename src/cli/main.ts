#!/usr/bin/env node
// Each command is loaded when it is run, so that --help stays quick.
import { createRequire } from 'node:module';
import { program } from 'commander';
import { UserError } from '../runtime/user-error.js';
import { printableLines } from '../telemetry/printable.js';
import { addClientCommands } from './client-commands.js';
import { groupCommands } from './help.js';
import { exitOnSignalAsPid1 } from './stop-signal.js';

exitOnSignalAsPid1();

const { version } = createRequire(import.meta.url)('../../package.json');

program
  .name('webhook-inbox')
  .description('Verifies, dedupes and stores webhooks in Postgres, then runs your handlers.')
  .version(version)
  .showHelpAfterError('Run it with --help to see what it takes.');

const collect = (value: string, earlier: string[] = []) => [...earlier, value];

program
  .command('serve')
  .description('receive deliveries and run handlers')
  .option('--watch', 'restart when a handler, a source, what they import or .env changes')
  .action(async ({ watch }) =>
    watch ? (await import('./commands/watch.js')).serveAndWatch() : (await import('./commands/serve.js')).serve(),
  );
program
  .command('init')
  .description('make a project, or add a source; it overwrites no file')
  .argument('[folder]', 'the folder of the project', '.')
  .option('--source <preset>', 'add a sender, such as stripe; may be repeated', collect)
  .action(async (folder, options) => (await import('./commands/init.js')).init(folder, options));
program
  .command('send')
  .description('sign and post a sample, a file or an export')
  .argument('<type>', 'such as talonic:run.completed or app:invoice.saved, or a .jsonl file from export')
  .argument('[file]', 'a body to send unchanged; <type> may then be only the source, such as talonic')
  .option('--fresh', "give the file's body a new id, so that it is a new event; the file stays as it is")
  .option('--url <url>', 'where the service is, if not on this machine')
  .option('--admin-url <url>', 'the admin port that takes "app:" events, in place of ADMIN_URL')
  .option('--header <line>', 'an extra header, as "Name: value"', collect)
  .option('--key <key>', 'for app:<name>: its dedupe key; by default a new one')
  .option('--delay-ms <ms>', 'for app:<name>: how long its jobs wait')
  .action(async (type, file, options) => (await import('./commands/send.js')).send(type, file, options));
program
  .command('migrate')
  .description('bring the database up to date, as serve does at start')
  .action(async () => (await import('./commands/migrate.js')).migrate());
program
  .command('encrypt')
  .description('rewrite stored rows under ENCRYPTION_KEY, while the service runs')
  .option('--give-up <key id>', 'erase the rows that only this lost key could read')
  .option('-y, --yes', 'with --give-up: do not ask first')
  .action(async (options) => (await import('./commands/encrypt.js')).encrypt(options));
program
  .command('doctor')
  .description('check the set-up, or which key signed a body')
  .option('--url [url]', 'check the service from outside, at this address or PUBLIC_URL')
  .option('--body <file>', 'a saved body')
  .option('--signature <value>', 'the signature header that came with it')
  .action(async (options) => (await import('./commands/doctor/index.js')).doctor(options));

addClientCommands(program);
groupCommands(program);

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
