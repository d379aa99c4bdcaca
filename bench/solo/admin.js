import { query } from '../../test/support/postgres.js';
import { adminApi, TOKEN } from '../../test/support/sender.js';
import { eventually, sleep } from '../../test/support/wait.js';
import { fillHistory } from '../fill.js';
import { probe, quantile, withDatabase, withServer } from '../measure.js';
import { medianOf, timed, US, whole } from './timing.js';

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;

async function timePages({ adminUrl }) {
  const signIn = await fetch(`${adminUrl}/sign-in`, {
    method: 'POST',
    body: new URLSearchParams({ token: TOKEN }),
    redirect: 'manual',
  });
  const headers = {
    cookie: signIn.headers
      .getSetCookie()
      .map((cookie) => cookie.split(';')[0])
      .join('; '),
    authorization: `Bearer ${TOKEN}`,
  };
  const [{ id }] = await adminApi(adminUrl).items('/events?state=dead');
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
  const times = [];
  for (const path of paths) {
    const load = async () => {
      const response = await fetch(adminUrl + path, { headers });
      if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
      await response.text();
    };
    times.push({ path, ms: await medianOf(5, () => timed(load)) });
  }
  return times.sort((a, b) => b.ms - a.ms);
}

async function runSteps(api, path, filter) {
  let count = 0;
  let cursor;
  do {
    const { status, body } = await api(path, { ...filter, cursor });
    if (status !== 200) throw new Error(`${path} answered ${status}: ${body.error.message}`);
    count += body.count;
    cursor = body.nextCursor;
  } while (cursor);
  return count;
}

async function timeExport({ adminUrl }, filter) {
  let lines = 0;
  const ms = await timed(async () => {
    const response = await fetch(`${adminUrl}/api/export?${filter}`, { headers: { authorization: `Bearer ${TOKEN}` } });
    for await (const chunk of response.body)
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
  });
  return [`Exporting ${whole(lines)} events`, seconds(ms)];
}

async function measure(server, _url) {
  const api = adminApi(server.adminUrl);
  const times = await timePages(server);
  const slowest = (pattern) => times.find(({ path }) => pattern.test(path));
  const unsearched = slowest(/^(?!.*message=)/);
  const searchMs = await timed(() => runSteps(api, '/erase', { containing: 'no such text', dryRun: true }));
  const missedMs = await timed(() => runSteps(api, '/replay', { state: 'missed', handler: 'first', dryRun: true }));
  const exports = [await timeExport(server, 'since=7h'), await timeExport(server, 'since=3d')];

  const answers = [];
  let replayed;
  const replayMs = timed(async () => (replayed = await runSteps(api, '/replay', {})));
  while (replayed === undefined) answers.push(await probe(server.url).finally(() => sleep(10)));
  await eventually(async () => (await server.report()).handled >= replayed, 120_000);
  return [
    [
      `The slowest of ${times.length} pages and listings, with 1,000,000 events`,
      `${whole(times[0].ms)} ms (\`${times[0].path}\`)`,
    ],
    ['The slowest without a search of error messages', `${whole(unsearched.ms)} ms (\`${unsearched.path}\`)`],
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
    ['The slowest listing of the audit, with 1,000,000 records', `${whole(slowest(/audit/).ms)} ms`],
    ['Searching all 1,000,000 bodies', seconds(searchMs)],
    ['Finding that a handler has missed none of them', `${whole(missedMs)} ms`],
    ...exports,
    [
      `Replaying ${whole(replayed)} dead jobs`,
      `${seconds(await replayMs)}; the slowest of ${answers.length} deliveries meanwhile took ${whole(Math.max(...answers))} ms`,
    ],
  ];
}

const admin = (postgres) =>
  withDatabase(postgres, async (url) => {
    await withServer([US, url], async () => {});
    await query(
      url,
      `insert into webhook_inbox.audit (id, action_id, actor, action, handler, filter, count, finished)
       select webhook_inbox.id_at(now() - n * interval '1 second'), gen_random_uuid(), 'operator', 'replay', 'first', '{}', 1, true
       from generate_series(1, 1000000) n`,
    );
    await fillHistory(url, 1_000_000, 10);
    return withServer([US, url], (server) => measure(server, url));
  });

export const ADMIN = { admin };
