import type { Command } from 'commander';

/** The headings of `--help` and their commands, in the order in which they are shown. */
const GROUPS: Record<string, string[]> = {
  'Every day:': ['serve', 'send', 'status', 'find', 'show', 'dead', 'replay'],
  'Set up and check:': ['init', 'doctor', 'migrate', 'encrypt'],
  'List what is stored:': ['events', 'jobs', 'held', 'groups', 'audit', 'export'],
  'Change jobs and handlers:': ['retry', 'cancel', 'dismiss', 'pause', 'resume', 'forget'],
  'Recover or erase deliveries:': ['release', 'catch-up', 'erase'],
};

/** Call it after all commands have been added. A command that is in no group is shown last. */
export function groupCommands(program: Command): void {
  const order = Object.values(GROUPS).flat();
  const placeOf = (command: Command) => (order.includes(command.name()) ? order.indexOf(command.name()) : order.length);
  for (const command of program.commands)
    command.helpGroup(Object.keys(GROUPS).find((heading) => GROUPS[heading]?.includes(command.name())) ?? 'Other:');
  // Commander shows groups and commands in the order of this list.
  (program.commands as Command[]).sort((a, b) => placeOf(a) - placeOf(b));
  program
    .commandsGroup('Other:')
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .helpCommand('help [command]', "show a command's arguments and options");
}
