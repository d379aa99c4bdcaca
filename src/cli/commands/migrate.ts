import { migrate as applyMigrations } from '../../store/db/migrate.js';
import { openDatabase } from '../../store/db/open.js';
import { print } from '../output.js';
import { inspectDatabaseEnvironment, loadSettings } from '../project/settings.js';

export async function migrate(): Promise<void> {
  const database = await openDatabase(loadSettings(inspectDatabaseEnvironment()));
  try {
    const applied = await applyMigrations(database, print);
    print(applied.length > 0 ? `Applied ${applied.join(', ')}.` : 'The database is up to date.');
  } finally {
    await database.close();
  }
}
