import { Router } from 'express';
import {
  embeddedProblems,
  flawOf,
  readSettings,
  type SettingName,
  type Settings,
  throwIfMistaken,
  tidy,
} from './config.js';
import { addWebhookRoute } from './intake/routes.js';
import { createLog, type Logger } from './log.js';
import { type Blueprint, type Service, startService } from './service.js';
import { type Catalog, catalogWith } from './sources/catalog.js';
import type { Source } from './sources/define.js';
import { openDatabase } from './store/open.js';
import { suggest } from './suggest.js';
import { takingTurns } from './turns.js';
import { checkHandlerList, type HandlerList } from './worker/check-handlers.js';

const SETTING_OPTIONS = [
  'databaseUrl',
  'databasePoolSize',
  'dataDir',
  'adminHost',
  'adminPort',
  'adminToken',
  'role',
  'maxBodyBytes',
  'leaseSeconds',
  'shutdownSeconds',
  'groupTimeoutSeconds',
  'retentionDays',
  'logLevel',
] as const satisfies SettingName[];
const OPTIONS: string[] = [...SETTING_OPTIONS, 'handlers', 'sources', 'keys', 'log'];

type Key = string | undefined;

export type InboxOptions = { [Name in (typeof SETTING_OPTIONS)[number]]?: Settings[Name] | undefined } & {
  /** By name, or a list of handlers that each have a `name`. */
  handlers?: HandlerList;
  /** Added to the built-in two, or in their place. */
  sources?: Record<string, Source>;
  /** Signing keys by source. Give a list while rotating one. */
  keys?: Record<string, Key | readonly Key[]>;
  log?: Logger;
};

export interface Inbox {
  /** Serves `POST /webhooks/<source>`. Mount it before any body parser. */
  router: Router;
  start(): Promise<void>;
  stop(): Promise<void>;
  /** Whether a delivery could be committed now. */
  isReady(): Promise<boolean>;
}

function readKeys(given: InboxOptions['keys'], catalog: Catalog, problems: string[]): Map<string, string[]> {
  const keys = new Map<string, string[]>();
  for (const [source, value] of Object.entries(given ?? {})) {
    if (!catalog.has(source)) problems.push(`keys.${source} names no source.${suggest(source, [...catalog.keys()])}`);
    const tidied = [value].flat().flatMap((key) => tidy(key) ?? []);
    for (const flaw of tidied.map(flawOf)) if (flaw) problems.push(`keys.${source} ${flaw}.`);
    if (tidied.length > 0) keys.set(source, tidied);
  }
  return keys;
}

function toBlueprint(options: InboxOptions): Blueprint {
  const { settings, problems } = readSettings((name) => (options as Partial<Settings>)[name], String);
  const catalog = catalogWith(options.sources);
  const keys = readKeys(options.keys, catalog, problems);
  for (const name of Object.keys(options)) {
    if (!OPTIONS.includes(name)) problems.push(`${name} is not an option.${suggest(name, OPTIONS)}`);
  }
  if (keys.size === 0 && settings.role !== 'worker')
    problems.push('keys is empty. Give at least one, as in keys: { portal: "whk_…" }.');
  if (!tidy(options.databaseUrl)) {
    // The inbox cannot tell whether the host app is public, so it never falls back to the embedded database unasked.
    if (options.dataDir) problems.push(...embeddedProblems(undefined, 'databaseUrl'));
    else problems.push('databaseUrl is not set. Set it, or set dataDir to try the inbox on the embedded database.');
  }
  throwIfMistaken(problems);
  return {
    settings,
    catalog,
    keys,
    handlers: checkHandlerList(options.handlers ?? []),
    log: options.log ?? createLog(settings.logLevel),
  };
}

/** An inbox inside an Express 4 or 5 app of your own. It leaves the process's signals alone. */
export function createInbox(options: InboxOptions): Inbox {
  const blueprint = toBlueprint(options);
  const router = Router();
  let service: Service | undefined;
  // Starts and stops take turns, so either may be called at any time.
  const inTurn = takingTurns();

  async function stop(): Promise<void> {
    await service?.stop();
    service = undefined;
  }

  async function start(): Promise<void> {
    if (service) return;
    service = await startService(blueprint, await openDatabase(blueprint.settings));
    if (options.adminPort === undefined && !blueprint.settings.adminToken) return;
    try {
      blueprint.log.info({ adminUrl: await service.listenForAdmin() }, 'admin port open');
    } catch (error) {
      await stop();
      throw error;
    }
  }

  if (blueprint.settings.role !== 'worker') addWebhookRoute(router, () => service?.intake);
  return {
    router,
    start: () => inTurn(start),
    stop: () => inTurn(stop),
    isReady: async () => service !== undefined && !(await service.intake.hindrance()),
  };
}
