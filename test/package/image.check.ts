import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ROOT, ready } from '../support/child.js';
import { freePort } from '../support/net.js';
import { logged } from '../support/project.js';
import { post, SECRETS } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES, tempFolder, writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { firstProcessOf, useBuildah } from './buildah.js';
import { installAsTheTutorialSays, RUN } from './tutorial.js';

const CA_FILE = 'database-ca.crt';
const SECRET_FILES = ['.env', '.env.production', 'privkey.pem', 'tls.key', '.data/keys.json', 'inbox.dump'];
const UNUSED_PACKAGES = ['vitest', 'typescript', '@electric-sql/pglite'].map((name) => `node_modules/${name}`);

describe.runIf(ON_POSTGRES)('built with buildah on a stand-in for the Node image', () => {
  const build = useBuildah();

  async function expectItsImageToWork(project, handlersMessage) {
    writeFiles(project, Object.fromEntries([CA_FILE, ...SECRET_FILES].map((name) => [name, '# private\n'])));
    const { config, root, launch } = await build(project);
    const isInImage = (path) => existsSync(join(root, config.WorkingDir, path));
    expect([CA_FILE, ...SECRET_FILES, ...UNUSED_PACKAGES].filter(isInImage)).toEqual([CA_FILE]);

    const variables = {
      ...SECRETS,
      DATABASE_URL: (await emptyStorage()).databaseUrl,
      HOST: '127.0.0.1',
      PORT: await freePort(),
      ADMIN_PORT: await freePort(),
    };
    const run = (...command) => launch(command, variables).exited;
    const healthCheck = async () => (await run(...config.Healthcheck.Test.slice(1))).code;
    const service = launch([...config.Entrypoint, ...config.Cmd], variables);
    // On SIGTERM, buildah kills what runs in the container. SIGKILL would leave that running.
    onTestFinished(() => service.kill('SIGTERM'));
    const { url, adminUrl } = await ready(service);
    const pid = firstProcessOf(service);

    expect((await post(url, 'talonic', RUN)).status).toBe(200);
    await eventually(() => logged(service, handlersMessage).length === 1);
    expect((await fetch(`${adminUrl}/assets/dashboard.css`)).status).toBe(200);
    expect(readFileSync(`/proc/${pid}/status`, 'utf8')).toMatch(/^Uid:\s+1000\s/m);
    expect(await healthCheck()).toBe(0);

    // The manual's two ways to run a command on a server with no Node: `docker compose run` and `docker compose exec`.
    const { stdout: findings } = await run(...config.Entrypoint, 'doctor');
    expect(findings).toMatch(/Loaded 1 handler.*Connected to Postgres/s);
    expect(findings).not.toContain('The image will not');
    expect(await run('npx', '--offline', 'webhook-inbox', 'events')).toMatchObject({
      code: 0,
      stderr: '',
      stdout: expect.stringContaining('talonic:run.completed'),
    });

    process.kill(pid, 'SIGTERM');
    await eventually(() => service.ended);
    expect({ code: service.code, stopped: logged(service, 'stopped').length }).toEqual({ code: 0, stopped: 1 });
    expect(await healthCheck()).toBe(1);
  }

  test("the repository's image holds no secret, handles a delivery without root, and stops on SIGTERM", async () => {
    const clone = tempFolder();
    const isInClone = (path) => !/(^|\/)node_modules$|^(\.git|dist|src\/generated)$/.test(relative(ROOT, path));
    cpSync(ROOT, clone, { recursive: true, filter: isInClone });
    await expectItsImageToWork(clone, 'handled an event');
  });

  test("the image of the tutorial's project does the same", async () => {
    await expectItsImageToWork(await installAsTheTutorialSays({ 'package.json': '{}' }), 'saved invoices');
  });
});
