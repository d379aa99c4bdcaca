import { query } from '../../test/support/postgres.js';
import { TOKEN } from '../../test/support/sender.js';
import { sleep } from '../../test/support/wait.js';
import { withServer } from '../contenders.js';
import { fillHistory, settle } from '../fill.js';
import { probe, quantile } from '../measure.js';
import { scaled } from '../options.js';
import { withDatabase } from '../postgres.js';
import { inSeconds, tableOfResults, whole } from '../report.js';
import { ask, runSteps, searchAllBodies, timePaths } from './admin-client.js';
import { timed } from './timing.js';

const EVENTS = scaled(1_000_000);

async function timePages(server) {
  const [{ id }] = (await ask(server, '/events?state=dead')).items;
  const filters = [
    '',
    'type=portal:generation',
    'source=talonic',
    'until=20d',
    'since=1h',
    'state=dead',
    'state=pending',
    'state=done&handler=first',
    'state=dead&type=portal:generation',
    'state=dead&message=nothing',
  ];
  const listings = ['/events', '/jobs', '/api/events', '/api/jobs'].flatMap((path) =>
    filters.map((filter) => `${path}?${filter}`),
  );
  const paths = [
    '/',
    '/?period=week',
    `/events/${id}`,
    '/dead',
    '/held',
    '/groups',
    '/audit',
    '/api/audit',
    '/api/audit?actor=nobody',
    `/api/audit?id=${id}`,
    ...['DOC-77.pdf', 'common.pdf', 'nothing', id].flatMap((text) => [`/api/find?text=${text}`, `/find?text=${text}`]),
    '/api/status',
    '/api/held',
    '/metrics',
    ...listings,
  ];
  return timePaths(server, paths);
}

async function timeExport({ adminUrl }, filter) {
  let lines = 0;
  const ms = await timed(async () => {
    const response = await fetch(`${adminUrl}/api/export?${filter}`, { headers: { authorization: `Bearer ${TOKEN}` } });
    for await (const chunk of response.body)
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
  });
  return [`Exporting ${whole(lines)} events`, inSeconds(ms)];
}

async function measure(server) {
  const times = await timePages(server);
  const slowest = (pattern) => times.find(({ path }) => pattern.test(path));
  const withPath = ({ ms, path }) => `${whole(ms)} ms (\`${path}\`)`;
  const searchMs = await timed(() => searchAllBodies(server));
  const missedMs = await timed(() => runSteps(server, '/replay', { state: 'missed', handler: 'first', dryRun: true }));
  const exports = [await timeExport(server, 'since=7h'), await timeExport(server, 'since=3d')];

  const answers = [];
  const startedAt = performance.now();
  const replaying = runSteps(server, '/replay', {});
  while (await Promise.race([replaying.then(() => false), sleep(10, true)])) answers.push(await probe(server.url));
  const replayMs = performance.now() - startedAt;
  return [
    [`The slowest of ${times.length} pages and listings`, withPath(times[0])],
    ['The slowest without a search of error messages', withPath(slowest(/^(?!.*message=)/))],
    [
      'Their median',
      `${whole(
        quantile(
          times.map(({ ms }) => ms),
          0.5,
        ),
      )} ms`,
    ],
    ['The slowest `find`', `${whole(slowest(/find/).ms)} ms`],
    [`The slowest listing of the audit, with ${whole(EVENTS)} records`, `${whole(slowest(/audit/).ms)} ms`],
    [`Searching all ${whole(EVENTS)} bodies`, inSeconds(searchMs)],
    ['Finding that a handler has missed none of them', `${whole(missedMs)} ms`],
    ...exports,
    [
      `Replaying ${whole(await replaying)} dead jobs`,
      `${inSeconds(replayMs)}; the slowest of ${answers.length} deliveries meanwhile took ${whole(Math.max(...answers))} ms`,
    ],
  ];
}

const run = (postgres) =>
  withDatabase(postgres, async (database) => {
    await fillHistory(database, { count: EVENTS, deadEvery: 10 });
    await query(
      database.url,
      `insert into webhook_inbox.audit (id, action_id, actor, action, handler, filter, count, finished)
       select webhook_inbox.id_at(now() - n * interval '1 second'), gen_random_uuid(), 'operator', 'replay', 'first', '{}', 1, true
       from generate_series(1, ${EVENTS}) n`,
    );
    await settle(database);
    return withServer(database, {}, measure);
  });

export const ADMIN = { admin: { table: tableOfResults('With a million events stored'), run, takesSeconds: 90 } };
