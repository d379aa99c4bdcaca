// The command line of run.js.
import { fileURLToPath, pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string' },
    seconds: { type: 'string', default: '3' },
    only: { type: 'string' },
    scale: { type: 'string', default: '1' },
    out: { type: 'string', default: here('results.md') },
    list: { type: 'boolean' },
  },
});

function positive(name) {
  if (values[name] === undefined) return undefined;
  if (!(Number(values[name]) > 0)) throw new Error(`--${name} must be a number above 0.`);
  return Number(values[name]);
}

export const OPTIONS = {
  names: positionals,
  /** Replaces each comparison's own number of rounds. */
  rounds: positive('rounds'),
  /** How long a round takes, from its first delivery until its last job is done. */
  seconds: positive('seconds'),
  /** In a comparison with peers, only these contenders run. */
  only: values.only?.split(','),
  /** Multiplies every count of events and the warm-up. A small scale shows quickly whether a measurement works. */
  scale: positive('scale'),
  out: values.out,
  list: values.list,
};

export const scaled = (count) => Math.ceil(count * OPTIONS.scale);

/** With BENCH_INBOX, another build's `dist/cli/main.js` stands in, to see what a change did. */
export const INBOX_MAIN = process.env.BENCH_INBOX ?? here('../dist/cli/main.js');
export const inboxModule = (path) => new URL(`../${path}`, pathToFileURL(INBOX_MAIN)).href;
