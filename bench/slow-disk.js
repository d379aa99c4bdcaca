import { execFileSync } from 'node:child_process';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratch } from './load.js';
import { withPostgres } from './postgres.js';

const SOURCE = fileURLToPath(new URL('slow-sync.c', import.meta.url));

/** Runs `use` with a server of its own, whose syncs each take `delayMs` longer. */
export async function withSlowDisk(delayMs, use) {
  const library = join(scratch, 'slow-sync.so');
  execFileSync('cc', ['-shared', '-fPIC', `-DDELAY_MICROS=${delayMs * 1000}`, '-o', library, SOURCE]);
  // Postgres may run as another user.
  chmodSync(scratch, 0o755);
  process.env.LD_PRELOAD = library;
  const unload = () => delete process.env.LD_PRELOAD;
  return withPostgres({}, (postgres) => {
    unload();
    return use(postgres);
  }).finally(unload);
}
