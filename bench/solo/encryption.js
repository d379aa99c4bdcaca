import { query } from '../../test/support/postgres.js';
import { compare } from '../compare.js';
import { US, withServer } from '../contenders.js';
import { fillHistory, settle } from '../fill.js';
import { measureLoad, measureWarm, warmUp } from '../measure.js';
import { scaled } from '../options.js';
import { withDatabase } from '../postgres.js';
import { COST_COLUMNS, costOf, figure, inSeconds, percent, tableOfResults, whole } from '../report.js';
import { LARGE } from '../scenarios.js';
import { ask, searchAllBodies } from './admin-client.js';
import { timed } from './timing.js';

const ENCRYPTING = 'with a key';
const EVENTS = scaled(1_000_000);
const PACED = { perSecond: 200, connections: 16 };
// A page of a listing searches for two seconds at most.
const LISTING_PAGES = 3;

const RATES = {
  title: 'Encryption',
  columns: ['Bodies', 'Key', 'Events/s', 'Share of the rate', 'Bytes on disk', 'Times the disk', ...COST_COLUMNS, 'MB'],
};

async function storedBytes({ url }) {
  const [{ bytes }] = await query(
    url,
    `select (sum(pg_total_relation_size(relid)) / (select count(*) from webhook_inbox.events))::float as bytes
     from pg_stat_user_tables where relname in ('events', 'done_jobs', 'refs')`,
  );
  return bytes;
}

/** A build that ignores the key would otherwise look as if encryption cost nothing. */
async function checkEncrypted({ url }) {
  const readable = await query(
    url,
    `select from (
       (select body from webhook_inbox.events order by id limit 100)
       union all (select body from webhook_inbox.events order by id desc limit 100)
     ) ends where position('Processed' in body) > 0`,
  );
  if (readable.length > 0) throw new Error('The bodies are not encrypted.');
}

async function encryption(postgres) {
  const rows = [];
  for (const [size, load] of [
    ['1 KB', {}],
    ['100 KB', LARGE],
  ]) {
    const measure = (database, name) =>
      withServer(database, { name }, async (server) => {
        const measured = await measureWarm([server], load);
        if (name === ENCRYPTING) await checkEncrypted(database);
        return { ...measured, bytes: await storedBytes(database) };
      });
    const medians = await compare(postgres, {
      title: `Encryption, ${size}`,
      measure,
      contenders: [US, ENCRYPTING],
      rounds: 3,
    });
    for (const [name, measured] of Object.entries(medians)) {
      const { rate, bytes, peakMb } = measured;
      const shares = [rate, percent(rate, medians[US].rate), bytes, bytes / medians[US].bytes];
      rows.push([size, name === US ? 'No' : 'Yes', ...shares, ...costOf(measured), peakMb]);
    }
  }
  return rows;
}

async function searchListing(server) {
  let cursor = '';
  for (let page = 0; page < LISTING_PAGES && cursor !== null; page++)
    cursor = (await ask(server, `/events?containing=no+such+text${cursor && `&cursor=${encodeURIComponent(cursor)}`}`))
      .nextCursor;
}

async function searchRows(server) {
  const { database } = server;
  const postgresBefore = database.cpuMicros();
  const encryptMs = await timed(() => server.command('encrypt'));
  const postgresMicros = (database.cpuMicros() - postgresBefore) / EVENTS;
  await checkEncrypted(database);
  await settle(database);

  await warmUp([server]);
  const usual = await measureLoad([server], PACED);
  const answers = ({ p50, p99 }) => `p50 ${figure(p50)} ms, p99 ${figure(p99)} ms`;
  const rows = [
    [
      `\`webhook-inbox encrypt\` on ${whole(EVENTS)} events of 1 KB`,
      inSeconds(encryptMs),
      ...costOf({ postgresMicros }),
    ],
    [`Answers to ${PACED.perSecond} deliveries a second, with no search`, answers(usual), ...costOf(usual)],
  ];
  for (const [label, search] of [
    ["an erasure's search of every body", searchAllBodies],
    [`${LISTING_PAGES} pages of a listing's search`, searchListing],
  ]) {
    let searching;
    const meanwhile = () => (searching = timed(() => search(server)));
    const beside = await measureLoad([server], { ...PACED, seconds: 600, meanwhile });
    rows.push([
      `The same during ${label}, which took ${inSeconds(await searching)}`,
      `${answers(beside)}: ${figure(beside.p50 / usual.p50)} and ${figure(beside.p99 / usual.p99)} times as long`,
    ]);
  }
  return rows;
}

const encryptedSearch = (postgres) =>
  withDatabase(postgres, async (database) => {
    await fillHistory(database, { count: EVENTS });
    return withServer(database, { name: ENCRYPTING }, searchRows);
  });

export const ENCRYPTION = {
  encryption: { table: RATES, run: encryption, takesSeconds: 80 },
  'encrypted-search': {
    table: tableOfResults('With a million encrypted events'),
    run: encryptedSearch,
    takesSeconds: 300,
  },
};
