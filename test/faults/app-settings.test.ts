import { expect, test } from 'vitest';
import { ROOT } from '../support/child.js';
import { ROUTES } from '../support/hosts.js';
import { query } from '../support/postgres.js';
import { logged, makeProject } from '../support/project.js';
import { emptyStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const SETTINGS = {
  datestyle: 'SQL, DMY',
  intervalstyle: 'sql_standard',
  timezone: 'Asia/Kathmandu',
  bytea_output: 'escape',
  extra_float_digits: '-3',
  standard_conforming_strings: 'off',
};

const HANDLER = `
  import { createRequire } from 'node:module';
  const { types } = createRequire(${JSON.stringify(ROOT)})('pg');
  for (const name of ['BOOL', 'BYTEA', 'INT2', 'INT4', 'INT8', 'FLOAT8', 'JSON', 'JSONB', 'TEXT', 'UUID', 'TIMESTAMPTZ']) {
    types.setTypeParser(types.builtins[name], (text) => ({ parsedByTheApp: text }));
  }
  export default {
    on: 'inbox:group.complete',
    serialKey: () => 'one',
    retryDelayMs: () => 10,
    async handle(event, { db, log, parts, attempt }) {
      const { rows } = await db.query("select 7 as number, extract(month from '04/03/2026'::date) as month, '2026-03-04'::date as day");
      if (attempt === 1) throw new Error('once');
      const texts = [];
      for await (const { payload } of parts()) texts.push(payload.text);
      log.info({ ...rows[0], day: rows[0].day?.getDate(), texts }, 'read');
    },
  };`;

const routes = ON_POSTGRES ? Object.keys(ROUTES) : ['embedded'];

test.each(routes)(
  "the app's parsers and the database's styles reach handlers, and break nothing: %s",
  { tags: 'slow' },
  async (route) => {
    let variables = {};
    if (ON_POSTGRES) {
      const { databaseUrl } = await emptyStorage();
      const alter = ([name, value]) =>
        `alter database ${new URL(databaseUrl).pathname.slice(1)} set ${name} = '${value}'`;
      await query(databaseUrl, Object.entries(SETTINGS).map(alter).join(';'));
      variables = { DATABASE_URL: await ROUTES[route](databaseUrl) };
    }
    const service = await (await makeProject({ 'handlers/read.ts': HANDLER }, variables)).serve();
    const text = "it's a \\ and an é";
    for (const extractionGroupId of ['a\\b', "c'd"]) {
      const part = { text, extractionGroupId, extractionGroupIndex: 0, extractionGroupTotal: 1 };
      expect((await service.send(part)).body.status).toBe('accepted');
    }

    await eventually(async () => (await service.api.items('/jobs?state=done')).length === 2);
    await eventually(() => logged(service, 'read').length === 2);
    const read = { number: { parsedByTheApp: '7' }, month: ON_POSTGRES ? '3' : '4', day: 4, texts: [text] };
    expect(logged(service, 'read')).toMatchObject([read, read]);
    expect((await service.api('/replay', { state: 'done', handler: 'read', since: '5m' })).body.count).toBe(2);
    await eventually(() => logged(service, 'read').length === 4);
    expect(await service.api.items(`/events?containing=${encodeURIComponent(text)}`)).toHaveLength(2);

    const [{ id }] = await service.api.items('/events?source=inbox');
    await eventually(async () => (await service.api('/status')).body.sources.some((each) => each.lastAcceptedAt));
    for (const path of ['/status', '/jobs', '/groups', `/events/${id}`]) {
      const answer = JSON.stringify((await service.api(path)).body);
      const times = [...answer.matchAll(/"\w+At":"(.*?)"/g)].map(([, time]) => Math.abs(Date.parse(time) - Date.now()));
      expect(answer).not.toContain('parsedByTheApp');
      expect({ path, recent: times.length > 0 && times.every((ms) => ms < 600_000) }).toEqual({ path, recent: true });
    }
    expect(service.logs().filter(({ level }) => level >= 50)).toEqual([]);
  },
);
