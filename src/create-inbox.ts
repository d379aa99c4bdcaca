import type { Router } from 'express';
import { type AdminOptions, createAdminRouter } from './admin/mounted.js';
import { type AppTimeline, findForApp } from './admin/operations/find-for-app.js';
import { embeddedProblems, readSettings, type SettingName, type Settings, throwIfMistaken } from './config.js';
import { type AppCalls, createAppCalls } from './handlers/app-calls.js';
import type { EmitDb } from './handlers/app-transaction.js';
import { checkHandlerList, type HandlerList } from './handlers/check.js';
import { createHostAppHandlers, type NodeHandler } from './intake/http/host-app.js';
import { createMutex } from './runtime/async.js';
import { tidy } from './runtime/pasted-text.js';
import { unknownOptions } from './runtime/unknown-options.js';
import { UserError } from './runtime/user-error.js';
import { type Service, type ServiceConfig, startService } from './service.js';
import type { Source } from './sources/define.js';
import { type KeysOption, keysFromOptions } from './sources/keys.js';
import { registryWith } from './sources/registry.js';
import { openDatabase } from './store/db/open.js';
import { createLog, type Logger } from './telemetry/log.js';

const SETTING_OPTIONS = [
  'databaseUrl',
  'databasePoolSize',
  'dataDir',
  'adminHost',
  'adminPort',
  'adminToken',
  'role',
  'publicUrl',
  'maxBodyBytes',
  'unverifiedMaxBytes',
  'leaseSeconds',
  'shutdownSeconds',
  'groupTimeoutSeconds',
  'retentionDays',
  'auditRetentionDays',
  'logLevel',
] as const satisfies SettingName[];
const OPTIONS: string[] = [...SETTING_OPTIONS, 'handlers', 'sources', 'keys', 'urlTokens', 'encryptionKeys', 'log'];

const KEY_LABELS: Record<string, string> = {
  encryptionKey: 'encryptionKeys[0]',
  encryptionKeyPrevious: 'encryptionKeys[1]',
};

type SettingOptions = Pick<Settings, (typeof SETTING_OPTIONS)[number]>;

// Mapping over `keyof` keeps the doc comments of the settings, which editors then show on these options.
/** The options of `createInbox`. It reads no environment variables, so give every setting here. */
export type InboxOptions = { [Name in keyof SettingOptions]?: Settings[Name] | undefined } & {
  /** The handlers by name, or a list of handlers that each have a `name`. The default is none. */
  handlers?: HandlerList;
  /** Sources by name, in addition to `portal` and `talonic`. A source with one of those names replaces the built-in source. */
  sources?: Record<string, Source>;
  /** Signing keys by source. While you rotate a key, give a list with the new key first. A source without a key is off. */
  keys?: KeysOption;
  /** Tokens by source. A token turns on `POST /webhooks/<source>/<token>`. The default is none. */
  urlTokens?: KeysOption;
  /**
   * Turns on encryption. The first key encrypts and reads, and the second key only reads. Each key is 32 bytes as base64,
   * and either may be `undefined`. By default nothing is encrypted.
   *
   * @example
   * encryptionKeys: [process.env.ENCRYPTION_KEY, process.env.ENCRYPTION_KEY_PREVIOUS]
   */
  encryptionKeys?: string | readonly (string | undefined)[] | undefined;
  /** A pino logger. By default the inbox writes JSON lines to standard output, at `logLevel`. */
  log?: Logger;
};

export type { EmitDb };

/** An inbox inside your own app. */
export interface Inbox extends AppCalls {
  /**
   * Serves `POST /webhooks/<source>`, as Express middleware or as a request handler of `node:http`. Other requests go
   * on to `next`, or get 404 if there is no `next`. It needs the body's bytes. So call it before any body parser, or
   * keep the bytes in `request.rawBody` or as a Buffer in `request.body`.
   *
   * @example
   * app.use(inbox.router);
   */
  router: NodeHandler;
  /**
   * Answers a Fetch request to a path that ends in `/webhooks/<source>`. Its body must be unread.
   *
   * @example
   * app.all('/webhooks/*', (c) => inbox.fetch(c.req.raw));
   */
  fetch(request: Request): Promise<Response>;
  /**
   * Returns the dashboard and the admin API as an Express router, which you can mount under any path. `actor` says who
   * is signed in, and whether that person is a viewer, a reader or an operator.
   *
   * @example
   * app.use('/inbox', inbox.admin({ actor: (request) => request.user?.email }));
   */
  admin(options: AdminOptions): Router;
  /** Connects to the database, migrates it and starts the handlers. Until then, deliveries are answered 503. */
  start(): Promise<void>;
  /** Gives running jobs `shutdownSeconds` to finish, requeues the other jobs and closes the connections. */
  stop(): Promise<void>;
  /**
   * Returns the timeline of a file name or an id, as the command `find` does. It leaves out payloads, headers, issues
   * and error messages. It does not check who asks, so your app must.
   *
   * @example
   * const { items } = await inbox.find('invoice-1042.pdf');
   */
  find(text: string): Promise<AppTimeline>;
  /** Resolves to whether a delivery could be committed now. Use it in your app's readiness check. */
  isReady(): Promise<boolean>;
}

function toServiceConfig(options: InboxOptions): ServiceConfig {
  const [encryptionKey, encryptionKeyPrevious, ...moreKeys] = [options.encryptionKeys].flat();
  const given: Partial<Record<SettingName, unknown>> = { ...options, encryptionKey, encryptionKeyPrevious };
  const { settings, problems } = readSettings(
    (name) => given[name],
    (name) => KEY_LABELS[name] ?? name,
  );
  if (moreKeys.length > 0)
    problems.push('encryptionKeys takes two keys at most: the current key and the previous key.');
  const registry = registryWith(options.sources);
  const { keys, urlTokens, problems: keyProblems } = keysFromOptions(registry, options);
  problems.push(...keyProblems, ...unknownOptions(options, OPTIONS, 'an option'));
  if (keys.size + urlTokens.size === 0 && settings.role !== 'worker')
    problems.push('keys is empty. Give at least one, as in keys: { portal: "whk_…" }.');
  if (!tidy(options.databaseUrl)) {
    // The inbox cannot tell whether the host app is public, so it never falls back to the embedded database unasked.
    if (options.dataDir) problems.push(...embeddedProblems(undefined, 'databaseUrl'));
    else problems.push('databaseUrl is not set. Set it, or set dataDir to try the inbox on the embedded database.');
  }
  throwIfMistaken(problems);
  return {
    settings,
    registry,
    keys,
    urlTokens,
    handlers: checkHandlerList(options.handlers ?? []),
    log: options.log ?? createLog(settings.logLevel),
  };
}

/**
 * Makes an inbox for your own app. It listens for no signals, so call `stop()` when your app shuts down.
 *
 * @example
 * const inbox = createInbox({
 *   databaseUrl: process.env.DATABASE_URL,
 *   keys: { portal: process.env.WEBHOOK_PRIVATE_KEY },
 *   handlers: { saveDocuments },
 * });
 * app.use(inbox.router);
 * await inbox.start();
 */
export function createInbox(options: InboxOptions): Inbox {
  const config = toServiceConfig(options);
  let service: Service | undefined;
  // Starts and stops take turns, so either may be called at any time.
  const mutex = createMutex();

  async function stop(): Promise<void> {
    await service?.stop();
    service = undefined;
  }

  async function start(): Promise<void> {
    if (service) return;
    service = await startService(config, await openDatabase(config.settings, config.log));
    if (options.adminPort === undefined && !config.settings.adminToken) return;
    try {
      config.log.info({ adminUrl: await service.listenForAdmin() }, 'admin port open');
    } catch (error) {
      await stop();
      throw error;
    }
  }

  return {
    ...createHostAppHandlers({
      intake: () => service?.intake,
      sources: Object.keys({ ...options.sources, ...options.keys, ...options.urlTokens }),
      receives: config.settings.role !== 'worker',
    }),
    admin: (adminOptions) => createAdminRouter(() => service?.admin, adminOptions),
    start: () => mutex(start),
    stop: () => mutex(stop),
    ...createAppCalls(() => service?.database.intake, config.settings),
    async find(text) {
      if (!service) throw new UserError('The inbox is not running. Call find() after start().');
      return findForApp(service.admin, text);
    },
    isReady: async () => service !== undefined && !(await service.intake.notReadyReason()),
  };
}
