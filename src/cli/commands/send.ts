import { localUrl } from '../../runtime/listen.js';
import { UserError } from '../../runtime/user-error.js';
import { sampleOf, signedHeaders, sourceOf } from '../../sources/compose.js';
import { request } from '../client/request.js';
import { print } from '../output.js';
import { loadRegistry } from '../project/modules.js';
import { readUserFile } from '../project/read-file.js';
import { findKeys } from '../project/secrets.js';
import { loadSettings } from '../project/settings.js';

export interface SendOptions {
  url?: string;
  header?: string[];
}

function parseHeader(line: string): [string, string] {
  const [, name, value] = /^([\w-]+):\s*(.*)$/.exec(line) ?? [];
  if (!name || value === undefined) throw new UserError('--header must look like "Name: value".');
  return [name.toLowerCase(), value];
}

export async function send(type: string, file: string | undefined, options: SendOptions): Promise<void> {
  const settings = loadSettings();
  const registry = await loadRegistry(settings);
  const { name, source } = sourceOf(registry, type);
  const body = file ? readUserFile(file) : Buffer.from(JSON.stringify(sampleOf(registry, type)));
  const key = findKeys(settings, registry).keys.find((found) => found.source === name)?.key;
  if (!key) {
    const otherWay = settings.databaseUrl ? '' : ', or start the service in this folder so that it makes one';
    throw new UserError(`There is no key to sign with. Set ${source.secretEnv}${otherWay}.`);
  }

  const base = options.url ?? localUrl(settings.host, settings.port, Boolean(settings.tlsCertFile));
  const url = base.includes('/webhooks/') ? base : `${base.replace(/\/$/, '')}/webhooks/${name}`;
  const headers = {
    ...Object.fromEntries(options.header?.map(parseHeader) ?? []),
    ...signedHeaders(source, key, body),
  };
  const response = await request(url, { method: 'POST', headers, body }, '--url');
  print(`${response.status} ${await response.text()}`);
  if (response.status !== 200) process.exitCode = 1;
}
