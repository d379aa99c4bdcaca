import type { Database } from './database.js';
import { openPostgres } from './postgres.js';

export async function openDatabase(settings: {
  databaseUrl?: string | undefined;
  databasePoolSize: number;
  dataDir?: string | undefined;
}): Promise<Database> {
  if (settings.databaseUrl) return openPostgres(settings.databaseUrl, settings.databasePoolSize);
  const { openEmbedded } = await import('./embedded.js');
  return openEmbedded(settings.dataDir);
}
