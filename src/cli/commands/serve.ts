import { setFlagsFromString } from 'node:v8';
import { may } from '../../admin/access.js';
import { createPublicAdminRoutes } from '../../admin/app.js';
import { tokensOf } from '../../admin/token.js';
import { throwIfMistaken } from '../../config.js';
import { createPublicApp } from '../../intake/http/routes.js';
import { createPublicServer } from '../../intake/http/server.js';
import { closeServer, listen } from '../../runtime/listen.js';
import { isWatched } from '../../runtime/watched.js';
import { type ServiceConfig, startService } from '../../service.js';
import { bySource } from '../../sources/keys.js';
import { openDatabase } from '../../store/db/open.js';
import { hasAnyEvent } from '../../store/events/activity.js';
import { createLog } from '../../telemetry/log.js';
import { flushSpans } from '../../telemetry/tracing.js';
import { sharedTokenProblems } from '../project/admin-tokens.js';
import { inspectProject } from '../project/inspect.js';
import { loadHandlers, skippedFileWarnings } from '../project/modules.js';
import { adminTokenOf, findKeys, madeSecrets, madeSecretsFile, makeMissingSecrets } from '../project/secrets.js';
import { readableLines } from '../readable-log.js';
import { exitWithParent, stopSignal } from '../stop-signal.js';
import { reportStrayErrors } from '../stray-errors.js';

function greet(
  { settings, keys, urlTokens, adminTokens = {}, handlers, log }: ServiceConfig,
  url: string,
  adminUrl: string,
  suggestsFirstEvent: boolean,
): void {
  const { role, databaseUrl, adminToken, adminPath, dataDir, handlersDir } = settings;
  if (!databaseUrl)
    log.warn(
      `Using the embedded database in ${dataDir}, which is for trying things out. For real use, set DATABASE_URL.`,
    );
  const paths = [...keys.keys(), ...[...(urlTokens?.keys() ?? [])].map((source) => `${source}/<token>`)];
  if (role !== 'worker') for (const path of paths) log.info(`Receiving at ${url}/webhooks/${path}`);
  if (handlers.length > 0) log.info(`Handlers: ${handlers.map(({ name }) => name).join(', ')}`);
  else if (role !== 'receiver')
    log.warn(`There are no handlers in ${handlersDir}. Events are stored, and can be replayed later.`);
  const made = adminToken && adminToken === madeSecrets(settings).ADMIN_TOKEN;
  if (adminToken || Object.keys(adminTokens).length > 0)
    log.info(`Dashboard at ${adminUrl}${made ? ` (sign in with ADMIN_TOKEN from ${madeSecretsFile(settings)})` : ''}`);
  else log.info(`Metrics at ${adminUrl}/metrics. Set ADMIN_TOKEN to turn on the dashboard and the commands.`);
  if (
    Object.keys(adminTokens).length > 0 &&
    !tokensOf({ settings, adminTokens }).some(({ actor }) => may(actor, 'operator'))
  )
    log.info(
      "No token is an operator's, so nobody can change anything through this process. For that, set ADMIN_TOKEN.",
    );
  if (adminPath) log.info(`The dashboard is also on the public port, at ${url}${adminPath}`);
  if (suggestsFirstEvent)
    log.info('Send a first event from another terminal: npx --offline webhook-inbox send talonic:run.completed');
  log.info({ url, adminUrl, role }, 'ready');
}

export async function serve(): Promise<void> {
  exitWithParent();
  // Objects that wait for a commit look long-lived, so V8 would start to create them in its old generation. There they
  // keep request bodies alive for longer, and peak memory grows by half.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // On a machine with memory to spare, V8 lets the heap grow to four times what is live before it collects. With
  // bodies of 100 KB, three times keeps the process under 300 MB. A lower factor costs up to a sixth of the rate.
  setFlagsFromString('--heap-growing-percent=200');
  const { settings, adminTokens, registry, problems, warnings, embedded } = await inspectProject();
  throwIfMistaken([...problems, ...sharedTokenProblems(settings.adminToken, adminTokens)]);
  const log = createLog(settings.logLevel, process.stdout.isTTY ? await readableLines() : undefined);
  const watched = isWatched();
  reportStrayErrors(log, embedded || watched);
  const handlers = await loadHandlers(settings);
  for (const warning of [...warnings, ...skippedFileWarnings(settings)]) log.warn(warning);

  const database = await openDatabase(settings, log);
  if (embedded) {
    makeMissingSecrets(settings, registry);
    settings.host ??= '127.0.0.1';
  }
  settings.adminToken = adminTokenOf(settings);
  const { keys, urlTokens } = findKeys(settings, registry);
  const config = { settings, adminTokens, registry, handlers, log, keys: bySource(keys), urlTokens, watched };
  const service = await startService(config, database);
  const stopAsked = stopSignal();

  const { tlsCertFile: certFile, tlsKeyFile: keyFile, adminPath } = settings;
  let server: ReturnType<typeof createPublicServer> | undefined;
  try {
    const adminRoutes = adminPath ? createPublicAdminRoutes(service.admin, adminPath) : undefined;
    const app = createPublicApp(service.intake, settings.role !== 'worker', adminRoutes);
    server = createPublicServer(app, certFile && keyFile ? { certFile, keyFile } : undefined, log);
    const adminUrl = await service.listenForAdmin();
    const suggestsFirstEvent = embedded && !(await hasAnyEvent(database.admin));
    greet(config, await listen(server, settings.host, settings.port, 'PORT'), adminUrl, suggestsFirstEvent);
    await stopAsked;
    log.info('stopping');
  } finally {
    // The port stays open meanwhile, so that senders and load balancers get a 503 rather than a refused connection.
    await service.stop();
    if (server) await closeServer(server);
    await flushSpans();
  }
  log.info('stopped');
}
