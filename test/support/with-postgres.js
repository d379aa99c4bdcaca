// Runs a command with TEST_DATABASE_URL pointing at a Postgres server of its own.
import { spawnSync } from 'node:child_process';
import { startPostgres } from './postgres.js';

const postgres = await startPostgres({ max_connections: 300 });
const [command, ...args] = process.argv.slice(2);
const { status } = spawnSync(command, args, {
  stdio: 'inherit',
  env: { ...process.env, TEST_DATABASE_URL: postgres.url },
});
await postgres.remove();
process.exit(status ?? 1);
