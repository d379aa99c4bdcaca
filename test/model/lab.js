import { ROOT } from '../support/child.js';
import { createDatabase, query } from '../support/postgres.js';
import { sleep } from '../support/wait.js';
import { Processes, Replica } from './replica.js';

// It has no unique key, so a doubled write shows as a second row.
const EFFECTS = 'create table effects (n serial, call uuid, role text, event_id text, document text, amount numeric)';

/** What all runs against one build share: its processes, and a migrated database to copy. */
export async function openLab(serverUrl, build = ROOT) {
  const processes = new Processes(build);
  const template = await createDatabase(serverUrl);
  await query(template.url, EFFECTS);

  // A fault counts statements to find its place. It skips those of an idle replica, which come at no fixed place.
  const idleStatements = new Set();
  const replica = new Replica(processes, {
    onAnswer: ({ state }, { text }) => state === 'up' && idleStatements.add(text),
  });
  await replica.start({ databaseUrl: template.url, leaseSeconds: 1 }, [{ role: 'plain', name: 'idle' }]);
  await sleep(500);
  idleStatements.clear();
  await sleep(1_500);
  await replica.stop();
  // The schema is made again without the handler, which every copy would otherwise know.
  await query(template.url, 'drop schema webhook_inbox cascade');
  await replica.start({ databaseUrl: template.url, leaseSeconds: 1 }, []);
  const learned = new Set(idleStatements);
  await replica.stop();

  return {
    processes,
    idleStatements: learned,
    copyDatabase: () => createDatabase(serverUrl, template.name),
    async close() {
      processes.killAll();
      await template.drop();
    },
  };
}
