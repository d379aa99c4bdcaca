// The commands that talk to a running service. Each is loaded when it is run, so that --help stays quick.
import type { Command } from 'commander';
import { VERBS } from '../admin/format-verbs.js';
import type { Verb } from '../admin/outcome.js';

const SINCE = 'from then on: 2h, 7d, yesterday, 2027-01-31 or 2027-01-31T09:30:00Z';

const timed = (command: Command) => command.option('--since <time>', SINCE).option('--until <time>', 'before then');

const ofDeliveries = (command: Command) =>
  timed(command)
    .option('--source <name>', 'from this source')
    .option('--containing <text>', "whose body holds this text, such as a document's id");

const ofJobs = (command: Command) =>
  command
    .option('--handler <name>', 'with a job of this handler')
    .option('--message <text>', 'with a job whose last error or its message holds this text');

const filtered = (command: Command) =>
  ofJobs(ofDeliveries(command))
    .option('--type <type>', 'of this type, or a prefix ending in *')
    .option('--state <state>', 'scheduled, pending, running, done, dead, cancelled, dismissed or missed');

const ofKind = (command: Command) => command.option('--kind <kind>', 'held deliveries that are invalid, or a conflict');

const ofHeld = (command: Command) =>
  ofKind(ofDeliveries(command)).option('--state <state>', 'dismissed, for those in place of the open ones');

const paged = (command: Command) =>
  command.option('--limit <count>', 'how many', '50').option('--cursor <cursor>', 'go on from an earlier listing');

const recorded = (command: Command) => command.option('--reason <text>', 'why, for the audit');

const asking = (command: Command) =>
  recorded(command).option('-y, --yes', 'do not ask').option('--dry-run', 'only count');

export function addClientCommands(program: Command): void {
  const client = (name: string, description: string) =>
    program.command(name).description(description).option('--json', 'print JSON, for scripts');
  const listing = (name: 'events' | 'jobs' | 'dead' | 'held' | 'audit', description: string) =>
    paged(client(name, description)).action(async (options) => (await import('./commands/list.js'))[name](options));
  const bulk = (verb: Verb) =>
    filtered(asking(client(verb, VERBS[verb].summary)))
      .argument('[id]', 'only this event')
      .action(async (id, options) => (await import('./commands/bulk.js')).bulk(verb, id, options));
  const onHandler = (name: 'pause' | 'resume' | 'forget', description: string) =>
    client(name, description)
      .argument('<handler>')
      .action(async (handler, options) => (await import('./commands/handler.js'))[name](handler, options));

  program.commandsGroup('Look at a running service:');
  client('status', 'show handlers, backlogs and sources').action(async (options) =>
    (await import('./commands/status.js')).status(options),
  );
  client('find', 'tell what became of a document')
    .argument('<text...>', 'a file name, or any id')
    .option('--bodies', 'then search every body too, which is slow')
    .action(async (words, options) => (await import('./commands/find.js')).find(words.join(' '), options));
  filtered(listing('events', 'list events, newest first'));
  client('show', 'show an event or a held delivery')
    .argument('<id>')
    .option('--raw', 'print only the exact bytes')
    .option('--descendants', 'list all the events that it led to, with failures first')
    .action(async (id, options) => (await import('./commands/show.js')).show(id, options));
  filtered(listing('jobs', 'list jobs, newest first'));
  ofJobs(listing('dead', 'count dead jobs by their error'));
  ofHeld(listing('held', 'list held deliveries, newest first'));
  paged(client('groups', 'list groups, with what each lacks'))
    .argument('[id]', 'only the group with this id')
    .option('--state <state>', 'only those that are: unfinished')
    .action(async (id, options) => (await import('./commands/groups.js')).groups(id, options));
  timed(listing('audit', 'list who did what, when, to how many, and why'))
    .option('--actor <name>', 'by this person or token')
    .option('--action <command>', 'such as replay, or read for who has read payloads')
    .option('--handler <name>', 'that named this handler, or changed its jobs')
    .option('--id <id>', 'that changed or read this event or held delivery');
  ofKind(filtered(recorded(program.command('export').description('write events and held deliveries as JSON lines'))))
    .argument('[id]', 'only this event')
    .option('--dry-run', 'only count')
    .action(async (id, options) => (await import('./commands/export.js')).exportEvents(id, options));

  program.commandsGroup('Change a running service:');
  bulk('replay').option('--force', 'even if that could repeat the work of a handler that is not replayable');
  bulk('retry');
  bulk('cancel');
  ofKind(bulk('dismiss')).option('--held', 'held deliveries instead');
  ofHeld(asking(client('release', VERBS.release.summary)))
    .argument('[id...]', 'only these')
    .option('--force', 'even if that runs a handler that is not replayable')
    .action(async (ids, options) => (await import('./commands/release.js')).release(ids, options));
  recorded(client('catch-up', "make the events that never came, from the sender's own list"))
    .argument('<source>', 'such as talonic')
    .requiredOption('--since <time>', SINCE)
    .option('--until <time>', 'before then')
    .option('--cursor <cursor>', 'go on after an interruption')
    .option('--dry-run', 'only count')
    .action(async (source, options) => (await import('./commands/catch-up.js')).catchUp(source, options));
  recorded(onHandler('pause', "make a handler's jobs wait"));
  recorded(onHandler('resume', 'end a pause'));
  asking(onHandler('forget', 'drop a handler that no longer runs, and cancel its jobs'));
  ofKind(bulk('erase'))
    .option('--force', 'also events with unfinished or dead jobs, which are cancelled')
    .option('--with-emitted', 'also emitted events that lack the text, where others of their type hold it')
    .option('--held', 'only held deliveries, dismissed or not')
    .option('--unverified', 'only deliveries that match no signing key');
}
