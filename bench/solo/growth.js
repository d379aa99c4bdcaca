import { execFileSync } from 'node:child_process';
import { query } from '../../test/support/postgres.js';
import { portalOfSize } from '../bodies.js';
import { CONTENDERS } from '../contenders.js';
import { fillHistory } from '../fill.js';
import { drained, probe, withServer } from '../measure.js';
import { medianOf, rateOf, shareOf, timed, US, warmRate, whole, withInbox } from './timing.js';

const stored = (postgres, options) =>
  withInbox(postgres, async (server, url) => {
    const empty = await warmRate(server, url, options);
    const [{ bytes }] = await query(
      url,
      `select sum(pg_total_relation_size(relid)) / (select count(*) from webhook_inbox.events) as bytes
       from pg_stat_user_tables where relname in ('events', 'done_jobs', 'refs')`,
    );
    const [{ size }] = await query(url, 'select avg(size) as size from webhook_inbox.events');
    await fillHistory(url, 1_000_000);
    return [
      ['With 1,000,000 events stored', shareOf(await warmRate(server, url, options), empty)],
      [`Bytes stored per event of ${whole(size)} bytes, with one done job`, whole(bytes)],
    ];
  });

const endurance = (postgres, options) =>
  withInbox(postgres, async (server, url) => {
    const empty = await warmRate(server, url, options);
    const long = await rateOf(server, url, 600);
    const after = await medianOf(options.rounds, () => rateOf(server, url, options.seconds));
    return [
      ['Over ten minutes of full load', shareOf(long, empty)],
      ['Right after them', shareOf(after, empty)],
      ['Peak memory over them', `${whole((await server.report()).peakMb)} MB`],
    ];
  });

const sizes = (postgres) =>
  withInbox(postgres, async (server, url) => {
    const rows = [];
    for (const megabytes of [3, 30]) {
      const template = portalOfSize(megabytes * 1e6);
      const ms = await medianOf(9, () => probe(server.url, template).finally(() => drained(US, url)));
      rows.push([
        `Answering a ${megabytes} MB body`,
        `${whole(ms)} ms, ${((ms * 1e6) / template.length).toFixed(1)} ns per byte`,
      ]);
    }
    return rows;
  });

const startUp = (postgres) =>
  withInbox(postgres, async (_server, url) => [
    [
      'From start to ready',
      `${whole(await medianOf(5, () => withServer([US, url], async ({ readyMs }) => readyMs)))} ms`,
    ],
    [
      '`--help`',
      `${whole(await medianOf(9, () => timed(() => execFileSync(process.execPath, [CONTENDERS[US].script, '--help']))))} ms`,
    ],
  ]);

export const GROWTH = { sizes, 'start-up': startUp, stored, endurance };
