import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { ROOT } from '../support/child.js';
import { freePort } from '../support/net.js';
import { findProgram } from '../support/programs.js';
import { launchForTest } from '../support/project.js';
import { signatureFor } from '../support/sender.js';
import { tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

// These keep the test from changing the machine or listening beyond loopback.
const OPTIONS = 'admin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1';

/** Runs our Caddyfile in front of an inbox. `directives` go into its site block. */
export async function startCaddy(inboxUrl, directives = '') {
  const DOMAIN = `localhost:${await freePort()}`;
  const Caddyfile = readFileSync(`${ROOT}Caddyfile`, 'utf8')
    .replace('{\n', `{\n${OPTIONS}\n`)
    .replace('\treverse_proxy', (line) => directives + line);
  const cwd = tempFolder({ Caddyfile });
  const caddy = launchForTest(findProgram('caddy'), ['run'], {
    cwd,
    env: { DOMAIN, INBOX_ADDRESS: new URL(inboxUrl).host, HOME: cwd, XDG_DATA_HOME: cwd },
  });
  await eventually(() => caddy.stderr.includes('certificate obtained successfully'));
  const ca = readFileSync(join(cwd, 'caddy/pki/authorities/local/root.crt'));
  /** Resolves to the answer's status. The path is sent as it is written. */
  const send = (path, options, body) =>
    new Promise((resolve, reject) => {
      request(`https://${DOMAIN}`, { ca, family: 4, path, ...options }, (answer) => resolve(answer.resume().statusCode))
        .on('error', reject)
        .end(body);
    });
  const post = (path, body, headers = signatureFor('portal', body)) => send(path, { method: 'POST', headers }, body);
  await eventually(() => post('/', ''));
  return Object.assign(caddy, { send, post });
}
