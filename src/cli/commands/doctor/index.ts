import { plural } from '../../../admin/format.js';
import { type CheckedHandler, unlistedTypeWarnings } from '../../../handlers/check.js';
import { identify, renameWarnings } from '../../../handlers/identity.js';
import { NO_HANDLERS_YET } from '../../../intake/answers.js';
import { readCertificate } from '../../../intake/http/server.js';
import { UserError } from '../../../runtime/user-error.js';
import type { Sql } from '../../../store/db/database.js';
import { readStoredHandlers } from '../../../store/jobs/subscriptions.js';
import { printLabelled } from '../../labelled.js';
import { sharedTokenProblems, shortTokens } from '../../project/admin-tokens.js';
import { imageWarnings } from '../../project/image.js';
import { inspectProject, type Project } from '../../project/inspect.js';
import { loadHandlers, skippedFileWarnings } from '../../project/modules.js';
import { readUserFile } from '../../project/read-file.js';
import { findKeys } from '../../project/secrets.js';
import { checkAttention, checkEmbeddedAttention } from './attention.js';
import { checkDatabase } from './database.js';
import { checkEncryption } from './encryption.js';
import { examine, type Finding, ok, problem, warning } from './finding.js';
import { checkSignature } from './signature.js';
import { checkUrl } from './url.js';

const SHORT_TOKEN = 16;

async function checkSettings({ settings, adminTokens }: Project): Promise<Finding[]> {
  const { adminToken, tlsCertFile, tlsKeyFile } = settings;
  if (tlsCertFile && tlsKeyFile) readCertificate({ certFile: tlsCertFile, keyFile: tlsKeyFile });
  const short = shortTokens(adminToken, adminTokens, SHORT_TOKEN).map((variable) =>
    warning(`${variable} is short enough to guess. Make one with: openssl rand -hex 24`),
  );
  const shared = sharedTokenProblems(adminToken, adminTokens).map((text) =>
    warning(`Commands work with these tokens, but serve would not start.\n${text}`),
  );
  return [...short, ...shared];
}

function checkSources({ registry, embedded }: Project, { keys, urlTokens }: ReturnType<typeof findKeys>): Finding[] {
  return [...registry].map(([name, { secretEnv, urlTokenEnv }]) => {
    const own = keys.filter(({ source }) => source === name);
    const tokens = urlTokens.get(name) ?? [];
    const rotating = own.length > 1 ? secretEnv : tokens.length > 1 && urlTokenEnv;
    if (rotating)
      return warning(`The source ${name} takes two keys. When the rotation is over, remove ${rotating}_PREVIOUS.`);
    if (own.length > 0 || embedded) return ok(`The source ${name} is on.`);
    const state = tokens.length > 0 ? 'takes only its URL token. Signed deliveries need' : 'is off. To turn it on, set';
    return ok(`The source ${name} ${state} ${secretEnv}.`);
  });
}

function checkHandlers(handlers: CheckedHandler[], { settings, registry }: Project): Finding[] {
  if (handlers.length === 0 && settings.role !== 'receiver')
    return [warning(`There are no handlers. Put a module in ${settings.handlersDir}.`)];
  return [
    ok(`Loaded ${plural(handlers.length, 'handler')}.`),
    ...unlistedTypeWarnings(handlers, registry).map(warning),
  ];
}

/** Compares this folder's handlers with the handlers that the database knows, as `serve` does when it starts. */
async function checkStoredHandlers(handlers: CheckedHandler[], { settings }: Project, sql: Sql): Promise<Finding[]> {
  const stored = await readStoredHandlers(sql);
  if (settings.role === 'receiver' && handlers.length + stored.length === 0)
    return [problem(`This receiver answers 503 to every delivery. ${NO_HANDLERS_YET.advice}`)];
  identify(handlers, stored);
  return renameWarnings(handlers, stored).map(warning);
}

function report(findings: Finding[]): void {
  for (const { level, text } of findings) printLabelled(level, text);
  if (findings.some(({ level }) => level === 'problem')) process.exitCode = 1;
}

export async function doctor(options: { body?: string; signature?: string; url?: string | true }): Promise<void> {
  const { body, signature, url } = options;
  const project = await inspectProject();
  const { settings, registry, problems, warnings, embedded } = project;
  const found = findKeys(settings, registry);
  // An unset shell variable gives an empty value, which must not pass for an option that was left out.
  const checksSignature = body !== undefined || signature !== undefined;
  if (url !== undefined) {
    if (checksSignature) throw new UserError('Use --url, or --body with --signature, but not both.');
    const address = url === true ? settings.publicUrl : url;
    return report([...problems.map(problem), ...(await examine(() => checkUrl(address, settings, registry, found)))]);
  }
  if (checksSignature) {
    if (!body || !signature) throw new UserError('--body and --signature go together, and neither may be empty.');
    return report([
      ...problems.map(problem),
      checkSignature(readUserFile(body), signature, registry, found.keys, settings.publicUrl),
    ]);
  }
  const { databaseUrl } = settings;
  report([...problems.map(problem), ...warnings.map(warning), ...(await examine(() => checkSettings(project)))]);
  if (!process.exitCode) report([ok('The settings are valid.')]);
  report(checkSources(project, found));
  let handlers: CheckedHandler[] = [];
  report(
    await examine(async () => {
      handlers = await loadHandlers(settings);
      return checkHandlers(handlers, project);
    }),
  );
  report(skippedFileWarnings(settings).map(warning));
  report(await examine(async () => imageWarnings().map(warning)));
  if (databaseUrl)
    report(
      await examine(() =>
        checkDatabase(databaseUrl, settings, async (sql) => [
          ...(await examine(() => checkStoredHandlers(handlers, project, sql))),
          ...(await checkEncryption(sql)),
          ...(await checkAttention(sql, project)),
        ]),
      ),
    );
  else if (embedded)
    report([
      warning('The embedded database is for trying things out. For real use, set DATABASE_URL.'),
      ...(await checkEmbeddedAttention(project)),
    ]);
}
