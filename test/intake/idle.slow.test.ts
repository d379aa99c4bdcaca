import { expect, onTestFinished, test, vi } from 'vitest';
import { portal } from 'webhook-inbox';
import { settingRules } from '../../src/config.js';
import { Intake } from '../../src/intake/intake.js';
import { registryWith } from '../../src/sources/registry.js';
import { openDatabase } from '../../src/store/db/open.js';
import { createLog } from '../../src/telemetry/log.js';
import { createMetrics } from '../../src/telemetry/metrics.js';
import { migratedStorage } from '../support/storage.js';
import { eventually, sleep } from '../support/wait.js';

const MEASURED_SECONDS = 6;

test('an idle intake with 30 sources makes at most one query in two seconds', async () => {
  const settings = settingRules.parse(await migratedStorage());
  const database = await openDatabase(settings);
  onTestFinished(database.close);
  const names = Array.from({ length: 30 }, (_, n) => `shop${n}`);
  const sources = names.map((name) => [name, portal({ secretEnv: `${name.toUpperCase()}_KEY`, quietMs: 60_000 })]);
  const intake = new Intake({
    registry: registryWith(Object.fromEntries(sources)),
    keys: new Map(names.map((name) => [name, [`whk_${name}`]])),
    settings,
    database,
    log: createLog('silent'),
    metrics: createMetrics(),
    dispatcher: undefined,
  });
  onTestFinished(() => intake.stop(0));
  await eventually(async () => (await database.admin.query('table webhook_inbox.sources')).rowCount === 30);

  const acquired = vi.fn();
  for (const pool of new Set([database.intake, database.queue, database.admin])) pool.on('acquire', acquired);
  await sleep(MEASURED_SECONDS * 1000);

  expect(acquired).toHaveBeenCalled();
  expect(acquired.mock.calls.length).toBeLessThanOrEqual(MEASURED_SECONDS / 2);
});
