// No host is contacted. Each page's file is read as its host would read it, and the inbox starts with what the file sets.
import { randomBytes } from 'node:crypto';
import { existsSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createJiti } from 'jiti';
import { describe, expect, test } from 'vitest';
import { SETTING_NAMES, settingRules, variableOf } from '../../src/config.js';
import { blocksOf, textOf } from '../docs/pages.js';
import { ROOT } from '../support/child.js';
import { launchForTest, makeProject } from '../support/project.js';
import { KEYS, post, talonicBody } from '../support/sender.js';
import { migratedStorage, ON_POSTGRES, tempFolder } from '../support/storage.js';

const LIBRARIES = fileURLToPath(new URL('node_modules', import.meta.url));
const DEFAULTS = settingRules.parse({});
const require = createRequire(import.meta.url);

const fileOf = (host, language) => blocksOf(textOf(`docs/operate/hosts/${host}.md`), language)[0];

/** Runs the type checker on a TypeScript file that can import the hosts' libraries. Returns the file's path. */
async function typeChecked(text) {
  const cwd = tempFolder({
    'host.ts': text,
    'tsconfig.json': textOf('templates/tsconfig-template.json').replace('"handlers"', '"host.ts"'),
  });
  symlinkSync(LIBRARIES, join(cwd, 'node_modules'));
  const args = ['--typeRoots', `${ROOT}node_modules/@types`];
  expect(await launchForTest(`${ROOT}node_modules/.bin/tsc`, args, { cwd }).exited).toMatchObject({
    code: 0,
    stdout: '',
  });
  return join(cwd, 'host.ts');
}

const SECRETS = { DATABASE_URL: undefined, ADMIN_TOKEN: undefined, TALONIC_WEBHOOK_SECRET: undefined };

/**
 * What each file makes its host do. A variable with no value is a secret that the host or the user supplies.
 * `port` is where the host sends requests, and `graceSeconds` is the time from SIGTERM to SIGKILL.
 */
const HOSTS = {
  render() {
    const { services, databases } = require('yaml').parse(fileOf('render', 'yaml'));
    const [{ envVars, healthCheckPath, maxShutdownDelaySeconds }] = services;
    expect(envVars.flatMap(({ fromDatabase }) => fromDatabase?.name ?? [])).toEqual([databases[0].name]);
    // Render chooses the port, and puts it in PORT.
    const variables = { PORT: '10000', ...Object.fromEntries(envVars.map(({ key, value }) => [key, value])) };
    return { variables, port: 10_000, healthPaths: [healthCheckPath], graceSeconds: maxShutdownDelaySeconds };
  },

  fly() {
    const { env, http_service: http, kill_timeout } = require('smol-toml').parse(fileOf('fly', 'toml'));
    return {
      variables: { ...SECRETS, ...env },
      port: http.internal_port,
      healthPaths: http.checks.map(({ path }) => path),
      graceSeconds: kill_timeout,
    };
  },

  async railway() {
    const file = await typeChecked(fileOf('railway', 'typescript'));
    const define = await createJiti(import.meta.url).import(file, { default: true });
    const { resources } = await define(require('railway/iac').createRailwayContext());
    const { variables, deploy } = resources.find(({ type }) => type === 'service');
    return {
      variables: Object.fromEntries(Object.entries(variables).map(([name, { value }]) => [name, value])),
      port: Number(/railway domain .*--port (\d+)/.exec(textOf('docs/operate/hosts/railway.md'))[1]),
      healthPaths: [deploy.healthcheckPath],
      graceSeconds: deploy.drainingSeconds,
    };
  },

  async kubernetes() {
    const objects = require('yaml')
      .parseAllDocuments(fileOf('kubernetes', 'yaml'))
      .map((document) => (document.errors.length > 0 ? expect.fail(String(document.errors)) : document.toJS()));
    await typeChecked(`
      import type { Deployment } from 'kubernetes-types/apps/v1';
      import type { Service } from 'kubernetes-types/core/v1';
      import type { Ingress } from 'kubernetes-types/networking/v1';
      export const objects: [Deployment, Service, Ingress] = ${JSON.stringify(objects)};`);
    const [deployment, service, ingress] = objects;
    const { metadata, spec: pod } = deployment.spec.template;
    const [{ ports, startupProbe, livenessProbe, readinessProbe, lifecycle }] = pod.containers;
    const probes = [startupProbe, livenessProbe, readinessProbe].map(({ httpGet }) => httpGet);
    const [{ port, targetPort }] = service.spec.ports;

    expect(ingress.spec.rules[0].http.paths[0].backend.service).toEqual({
      name: service.metadata.name,
      port: { number: port },
    });
    for (const selector of [deployment.spec.selector.matchLabels, service.spec.selector])
      expect(selector).toEqual(metadata.labels);
    for (const probe of probes) expect(probe.port).toBe(targetPort);
    return {
      variables: SECRETS,
      port: ports.find(({ name }) => name === targetPort).containerPort,
      healthPaths: probes.map(({ path }) => path),
      graceSeconds: pod.terminationGracePeriodSeconds - Number(lifecycle.preStop.exec.command[1]),
    };
  },
};

describe.runIf(ON_POSTGRES)('the file to copy', () => {
  test.for(Object.keys(HOSTS))(
    'for %s starts an inbox that passes its health checks and takes a delivery',
    async (host, { skip }) => {
      skip(!existsSync(LIBRARIES), 'Run: npm ci --prefix test/deployment');
      const { variables, port, healthPaths, graceSeconds } = await HOSTS[host]();
      const secrets = {
        DATABASE_URL: (await migratedStorage()).databaseUrl,
        // As Render generates it.
        ADMIN_TOKEN: randomBytes(32).toString('base64'),
        TALONIC_WEBHOOK_SECRET: KEYS.talonic,
      };
      const known = [...SETTING_NAMES.map(variableOf), ...Object.keys(secrets)];

      expect(Object.keys(variables).filter((name) => !known.includes(name))).toEqual([]);
      expect(port).toBe(Number(variables.PORT ?? DEFAULTS.port));
      expect(graceSeconds).toBeGreaterThan(DEFAULTS.shutdownSeconds);

      const { url } = await (await makeProject({}, { DATABASE_URL: undefined })).serve({
        WEBHOOK_PRIVATE_KEY: undefined,
        ...SECRETS,
        ...Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, value ?? secrets[name]])),
        NODE_ENV: 'production',
        PORT: '0',
      });
      const headers = { authorization: `Bearer ${secrets.ADMIN_TOKEN}` };

      for (const path of healthPaths)
        expect({ path, status: (await fetch(url + path)).status }).toEqual({ path, status: 200 });
      expect((await post(url, 'talonic', talonicBody('run.completed', { records: [] }))).status).toBe(200);
      expect((await fetch(`${url}/admin/api/status`, { headers })).status).toBe(host === 'kubernetes' ? 404 : 200);
    },
  );
});
