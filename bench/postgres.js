import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createDatabase, startPostgres } from '../test/support/postgres.js';

// `stat` gives CPU time in hundredths of a second. `schedstat` gives nanoseconds, but only for the process itself.
const MICROS_PER_TICK = 10_000;

/** Returns undefined for a process that has ended. */
export function usageOf(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    // The process's name can hold spaces, so the fields are counted from the end of that name.
    const fields = stat.split(') ').at(-1).split(' ').map(Number);
    return {
      parent: fields[1],
      micros: Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8'), 10) / 1000,
      endedChildrenMicros: (fields[13] + fields[14]) * MICROS_PER_TICK,
    };
  } catch {
    return undefined;
  }
}

/** The CPU time of all the server's processes, including those that have ended. It is NaN on systems without /proc. */
function cpuMicrosOf({ folder }) {
  const pid = Number.parseInt(readFileSync(join(folder, 'postmaster.pid'), 'utf8'), 10);
  for (;;) {
    const server = usageOf(pid);
    if (!server) return Number.NaN;
    let total = server.micros + server.endedChildrenMicros;
    for (const entry of readdirSync('/proc')) {
      const usage = /^\d+$/.test(entry) && usageOf(entry);
      if (usage?.parent === pid) total += usage.micros;
    }
    // If a child ended meanwhile, its time may be in neither figure.
    if (usageOf(pid).endedChildrenMicros === server.endedChildrenMicros) return total;
  }
}

export async function withDatabase(postgres, use) {
  const { url, drop } = await createDatabase(postgres.url);
  try {
    return await use({ url, cpuMicros: () => cpuMicrosOf(postgres) });
  } finally {
    await drop();
  }
}

/** Runs `use` with a server of its own. */
export async function withPostgres(settings, use) {
  const postgres = await startPostgres(settings);
  return use(postgres).finally(postgres.remove);
}
