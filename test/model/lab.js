import { ROOT } from '../support/child.js';
import { createDatabase, query } from '../support/postgres.js';
import { sleep } from '../support/wait.js';
import { Processes, Replica } from './replica.js';

// It has no unique key, so a doubled write shows as a second row.
const EFFECTS = 'create table effects (n serial, call uuid, role text, event_id text, document text, amount numeric)';

/** A fault counts statements to find its place. It skips those of an idle replica, which come at no fixed place. */
async function learnIdleStatements(processes, database) {
  const statements = new Set();
  const replica = new Replica(processes, { onAnswer: (_replica, { text }) => statements.add(text) });
  await replica.start({ databaseUrl: database.url, leaseSeconds: 1 }, [{ role: 'plain', name: 'plain' }]);
  await sleep(1_200);
  await replica.stop();
  await database.drop();
  return statements;
}

/** What all runs against one build share: its processes, and a migrated database to copy. */
export async function openLab(serverUrl, build = ROOT) {
  const processes = new Processes(build);
  const template = await createDatabase(serverUrl);
  const copyDatabase = () => createDatabase(serverUrl, template.name);
  await query(template.url, EFFECTS);
  const migrating = new Replica(processes, {});
  await migrating.start({ databaseUrl: template.url }, []);
  await migrating.stop();

  return {
    processes,
    copyDatabase,
    idleStatements: await learnIdleStatements(processes, await copyDatabase()),
    async close() {
      processes.killAll();
      await template.drop();
    },
  };
}
