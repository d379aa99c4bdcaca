import type { Settings } from '../../config.js';
import type { SourceRegistry } from '../../sources/registry.js';
import type { Database } from '../../store/db/database.js';

/** What the operator's actions work on. The API and the dashboard both go through these modules. */
export interface Admin {
  database: Database;
  settings: Settings;
  registry: SourceRegistry;
  /** The sources that have a key in this process, or nothing if it takes no deliveries. */
  sourcesWithSigningKey: ReadonlySet<string> | undefined;
}
