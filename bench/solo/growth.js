import { portalOfSize } from '../bodies.js';
import { withServer } from '../contenders.js';
import { fillHistory, QUICK_TO_FILL } from '../fill.js';
import { drained, measureLoad, measureWarm, probe } from '../measure.js';
import { OPTIONS, scaled } from '../options.js';
import { withDatabase, withPostgres } from '../postgres.js';
import { figure, whole } from '../report.js';
import { ask, timePaths } from './admin-client.js';
import { BAD_CONDITIONS } from './cliffs.js';
import { FEATURE_COSTS } from './features.js';
import { medianOf, shareRow, timed, withInbox } from './timing.js';

const COUNTS = [10_000, 10_000_000].map((count) => Math.max(1_000, scaled(count)));
const PAGES = {
  '`find`, a name that one event has': '/api/find?text=DOC-77.pdf',
  '`find`, a name that a quarter of the events have': '/api/find?text=common.pdf',
  '`find`, a name that no event has': '/api/find?text=nothing',
  'The Overview': '/',
  'The Overview of a week': '/?period=week',
  '`status`': '/api/status',
};
const GROWN = {
  title: 'With ten million events stored',
  columns: ['Measurement', ...COUNTS.map((count) => `${whole(count)} events`), 'Ratio'],
};

async function figuresWith(database, count) {
  const fillMs = await timed(() => fillHistory(database, { count, bytes: 0 }));
  return withServer(database, {}, async (server) => {
    if ((await ask(server, '/find?text=DOC-77.pdf')).items.length === 0) throw new Error('find missed a stored event.');
    const times = await timePaths(server, Object.values(PAGES), 15);
    const intake = await measureWarm([server], { seconds: 2 * OPTIONS.seconds });
    return {
      'A light handler, events/s': intake.rate,
      'Its p99, ms': intake.p99,
      'Its Node µs': intake.nodeMicros,
      'Its Postgres µs': intake.postgresMicros,
      ...Object.fromEntries(
        Object.entries(PAGES).map(([label, page]) => [`${label}, ms`, times.find(({ path }) => path === page).ms]),
      ),
      'Filling the database, s': fillMs / 1000,
    };
  });
}

const tenMillion = () =>
  withPostgres(QUICK_TO_FILL, async (postgres) => {
    const measure = (count) => withDatabase(postgres, (database) => figuresWith(database, count));
    const [few, many] = [await measure(COUNTS[0]), await measure(COUNTS[1])];
    return Object.keys(few).map((label) => [label, few[label], many[label], many[label] / few[label]]);
  });

const endurance = (postgres) =>
  withInbox(postgres, {}, async (server) => {
    const usual = await measureWarm([server]);
    const long = await measureLoad([server], { seconds: scaled(600) });
    const after = await measureLoad([server]);
    return [
      shareRow('Over ten minutes of full load', long, usual),
      shareRow('Right after them', after, usual),
      ['Peak memory over them', `${whole(after.peakMb)} MB`],
    ];
  });

const sizes = (postgres) =>
  withInbox(postgres, {}, async (server) => {
    const rows = [];
    for (const bytes of [3e6, 30e6].map(scaled)) {
      const template = portalOfSize(bytes);
      const ms = await medianOf(5, () => probe(server.url, template).finally(() => drained(server)));
      rows.push([
        `Answering a ${figure(bytes / 1e6)} MB body`,
        `${whole(ms)} ms, ${((ms * 1e6) / template.length).toFixed(1)} ns per byte`,
      ]);
    }
    return rows;
  });

const startUp = (postgres) =>
  withInbox(postgres, {}, async (server) => {
    const readyMs = await medianOf(5, () => withServer(server.database, {}, async (next) => next.readyMs));
    const helpMs = await medianOf(9, () => timed(() => server.command('--help')));
    return [['From start to ready, and `--help`', `${whole(readyMs)} ms and ${whole(helpMs)} ms`]];
  });

export const GROWTH = {
  'ten-million': { table: GROWN, run: tenMillion, takesSeconds: 200 },
  sizes: { table: FEATURE_COSTS, run: sizes, takesSeconds: 10 },
  'start-up': { table: FEATURE_COSTS, run: startUp, takesSeconds: 6 },
  endurance: { table: BAD_CONDITIONS, run: endurance, takesSeconds: 800, onlyByName: true },
};
