import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/child.js';
import { recorder, startInbox } from './support/inbox.js';
import { freePort } from './support/net.js';
import { findProgram } from './support/programs.js';
import { launchForTest, runCli } from './support/project.js';
import { portalBody, SECRETS } from './support/sender.js';
import { tempFolder } from './support/storage.js';
import { eventually } from './support/wait.js';

test.runIf(findProgram('caddy'))('behind our Caddyfile, a delivery arrives over HTTPS with its bytes', async () => {
  const handler = recorder();
  const inbox = await startInbox({ handlers: { handler } });
  const DOMAIN = `localhost:${await freePort()}`;
  const body = portalBody({ text: 'é'.repeat(1_000_000) });
  // These options keep the test from changing the machine or listening beyond loopback.
  const options = 'admin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1';
  const cwd = tempFolder({ Caddyfile: `{\n${options}\n}\nimport ${ROOT}Caddyfile`, body });
  launchForTest(findProgram('caddy'), ['run'], {
    cwd,
    env: { DOMAIN, INBOX_ADDRESS: new URL(inbox.url).host, HOME: cwd, XDG_DATA_HOME: cwd },
  });
  const authority = join(cwd, 'caddy/pki/authorities/local/root.crt');
  await eventually(() => readFileSync(authority));

  const env = { ...SECRETS, NODE_EXTRA_CA_CERTS: authority };
  await eventually(
    async () => (await runCli(['send', 'portal', 'body', '--url', `https://${DOMAIN}`], { cwd, env })).code === 0,
  );
  await inbox.settled();
  expect(handler.events.map(({ rawBody }) => rawBody.toString() === body)).toEqual([true]);
});
