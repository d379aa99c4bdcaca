import { plural } from '../../../admin/format.js';
import type { Settings } from '../../../config.js';
import { unlistedTypeWarnings } from '../../../handlers/check.js';
import { readCertificate } from '../../../intake/http/server.js';
import { UserError } from '../../../runtime/user-error.js';
import type { SourceRegistry } from '../../../sources/registry.js';
import { print } from '../../output.js';
import { inspectProject } from '../../project/inspect.js';
import { loadHandlers, skippedFileWarnings } from '../../project/modules.js';
import { readUserFile } from '../../project/read-file.js';
import { findKeys, type SigningKey } from '../../project/secrets.js';
import { checkDatabase } from './database.js';
import { examine, type Finding, ok, problem, warning } from './finding.js';
import { checkSignature } from './signature.js';

const SHORT_TOKEN = 16;

async function checkSettings({ adminToken, tlsCertFile, tlsKeyFile }: Settings): Promise<Finding[]> {
  if (tlsCertFile && tlsKeyFile) readCertificate({ certFile: tlsCertFile, keyFile: tlsKeyFile });
  if (!adminToken || adminToken.length >= SHORT_TOKEN) return [];
  return [warning('ADMIN_TOKEN is short enough to guess. Make one with: openssl rand -hex 24')];
}

function checkSources(registry: SourceRegistry, keys: SigningKey[], embedded: boolean): Finding[] {
  return [...registry].map(([name, { secretEnv }]) => {
    const own = keys.filter(({ source }) => source === name);
    if (own.length > 1)
      return warning(`The source ${name} takes two keys. When the rotation is over, remove ${secretEnv}_PREVIOUS.`);
    return ok(
      own.length > 0 || embedded ? `The source ${name} is on.` : `The source ${name} is off. ${secretEnv} turns it on.`,
    );
  });
}

async function checkHandlers(settings: Settings, registry: SourceRegistry): Promise<Finding[]> {
  const handlers = await loadHandlers(settings);
  if (handlers.length === 0 && settings.role !== 'receiver')
    return [warning(`There are no handlers. Put a module in ${settings.handlersDir}.`)];
  return [
    ok(`Loaded ${plural(handlers.length, 'handler')}.`),
    ...unlistedTypeWarnings(handlers, registry).map(warning),
  ];
}

function report(findings: Finding[]): void {
  for (const { level, text } of findings) print(`${level.padEnd(9)}${text.replaceAll('\n', `\n${' '.repeat(9)}`)}`);
  if (findings.some(({ level }) => level === 'problem')) process.exitCode = 1;
}

export async function doctor({ body, signature }: { body?: string; signature?: string }): Promise<void> {
  const { settings, registry, problems, warnings, embedded } = await inspectProject();
  const { keys } = findKeys(settings, registry);
  if (body || signature) {
    if (!body || !signature) throw new UserError('--body and --signature go together.');
    return report([...problems.map(problem), checkSignature(readUserFile(body), signature, registry, keys)]);
  }
  const { databaseUrl } = settings;
  report([...problems.map(problem), ...warnings.map(warning), ...(await examine(() => checkSettings(settings)))]);
  if (!process.exitCode) report([ok('The settings are valid.')]);
  report(checkSources(registry, keys, embedded));
  report(await examine(() => checkHandlers(settings, registry)));
  report(skippedFileWarnings(settings).map(warning));
  if (databaseUrl) report(await examine(() => checkDatabase(databaseUrl, settings)));
  else if (embedded)
    report([warning('The embedded database is for trying things out. For real use, set DATABASE_URL.')]);
}
