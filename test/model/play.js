// Plays one scenario: the steps, then a wait until all is quiet, then the invariants.
import { fetchEverything } from '../admin/access/everything.js';
import { sleep } from '../support/wait.js';
import { now, timeOf } from './clock.js';
import { hasCron, roleOf, TICK } from './handlers.js';
import { INVARIANTS } from './invariants.js';
import { act, actOnHandler, confirmPreviews, isPaused, REASON, STEPS } from './steps.js';
import { PATIENCE_MS, World } from './world.js';

// The steps that change keys come on top of these.
const MAX_STEPS = 25;
// Of each list. A row takes about ten requests.
const ROWS_FOR_VIEWER = 12;
// No step leads to this many calls, unless events cause each other without end.
const MAX_CALLS_PER_STEP = 200;

export const hasFault = ({ steps }) => steps.some((step) => STEPS[step.do].isFault);

const cronRolesOf = ({ handlers }) => Object.keys(handlers).filter(hasCron);

const hasTickSince = ({ events, handlers }, role, time) =>
  events.some(
    ({ type, receivedAt, jobs }) =>
      type === TICK && timeOf(receivedAt) > time && jobs.some(({ handler }) => handler === handlers[role].name),
  );

/**
 * Lets every job finish, and with `ticksSince` waits until each cron handler has a later tick.
 * Returns what is still waiting, if nothing has moved for too long.
 */
async function drain(world, isRunaway, ticksSince) {
  const names = Object.values(world.handlers).map(({ name }) => name);
  const isOpen = ({ handler, state }) =>
    state === 'running' || (names.includes(handler) && ['scheduled', 'pending'].includes(state));
  const paused = new Set(world.actions.filter(({ verb }) => verb === 'pause').map(({ role }) => role));
  let before;
  for (let changedAt = now(); !isRunaway(); await sleep(100)) {
    const requests = () => [...world.unanswered].filter(({ replica }) => replica.state === 'up');
    const hasLooked = requests().length === 0 && (await world.look());
    const open = world.jobs.filter(isOpen);
    const silent = cronRolesOf(world).filter((role) => ticksSince && !hasTickSince(world, role, ticksSince));
    // Each cron handler makes progress all the time, which must not hide that another job is stuck.
    const isFresh = ({ type, eventId }) =>
      type === TICK && timeOf(world.firstSeen.get(eventId).receivedAt) > ticksSince;
    const waiting = [
      ...requests().map(({ path }) => `the request ${path}`),
      ...silent.map((role) => `a tick of ${role}`),
      ...open
        .filter((job) => !isFresh(job))
        .map(({ handler, state, eventId }) => `the ${state} job of ${handler} for event ${eventId}`),
      ...(hasLooked ? [] : ['the list of events']),
    ].join(', ');
    if (!waiting) return undefined;
    if (waiting !== before) changedAt = now();
    else if (now() - changedAt > world.settings.leaseSeconds * 1000 + PATIENCE_MS) return waiting;
    before = waiting;
    if (!hasLooked) continue;

    for (const role of new Set([...silent, ...open.map(({ handler }) => roleOf(handler))]))
      if (paused.has(role)) await actOnHandler(world, 'resume', role);
    const notDue = open.filter(({ state, dueAt }) => state !== 'running' && Date.parse(dueAt) > Date.now() + 60_000);
    for (const state of new Set(notDue.map(({ state }) => state)))
      await act(world, { verb: 'retry', fields: { state } });
  }
}

/** All that the admin API shows. `shown` has each answer as text. */
async function readEverything(world) {
  const shown = [];
  async function read(path) {
    const answer = await world.api(path);
    if (answer?.status !== 200 && !path.endsWith('/body')) throw new Error(`GET ${path}: ${answer?.text}`);
    shown.push({ path, text: answer?.text ?? '' });
    return answer;
  }
  async function withBody(path) {
    const [{ body: record }, stored] = [await read(path), await read(`${path}/body`)];
    return { ...record, body: stored?.status === 200 ? stored.text : undefined };
  }
  const events = [];
  const held = [];
  for (const { id } of world.events) events.push(await withBody(`/events/${id}`));
  for (const filter of ['', '&state=dismissed'])
    for (const { id } of (await read(`/held?limit=1000${filter}`)).body.items) held.push(await withBody(`/held/${id}`));
  for (const path of ['/dead', '/status']) await read(path);
  const groups = (await read('/groups?limit=1000')).body.items;
  const audit = (await read('/audit?limit=1000')).body.items;
  const exported = (await read(`/export?reason=${REASON}`)).text.split('\n').filter(Boolean).map(JSON.parse);
  const { healthy } = world;
  const metrics = (await world.send(healthy, `${healthy.adminUrl}/metrics`)).text;
  return {
    events,
    held,
    audit,
    exported,
    shown,
    metrics,
    effects: await world.effects(),
    storedLogs: await world.storedLogs(),
    groups,
  };
}

/** A group's timeout can start a job at any time, so this reads again until nothing has changed meanwhile. */
async function readWhenQuiet(world, isRunaway) {
  for (;;) {
    const stuck = await drain(world, isRunaway);
    if (stuck || isRunaway()) return { stuck };
    // Ticks never end by themselves. If a tick is made just before the pause, `drain` resumes its handler once more.
    const ticking = cronRolesOf(world).filter((role) => !isPaused(world, { role }));
    for (const role of ticking) await actOnHandler(world, 'pause', role);
    if (ticking.length > 0) continue;
    const before = JSON.stringify(world.events);
    const end = await readEverything(world);
    if ((await world.look()) && JSON.stringify(world.events) === before) return { end };
  }
}

/**
 * Resolves to the broken invariants, as `{ invariant, detail, scenario }`, where `scenario` has the steps that applied.
 * `inspect` gets the whole history. With `hasViewer`, a viewer opens every page at the end, which doubles the time of a
 * short scenario.
 */
export async function play(lab, { roles, startsWithKey, hasViewer, steps }, inspect) {
  // A fault needs a short lease to end soon. Without a fault, a longer lease holds on a busy machine too.
  const world = new World(lab, { roles, startsWithKey }, hasFault({ steps }) ? 2 : 12);
  const played = [];
  const scenario = { roles, startsWithKey, hasViewer, steps: played };
  let callsBefore = 0;
  const isRunaway = () => world.calls.length - callsBefore > MAX_CALLS_PER_STEP;
  try {
    await world.open();
    for (const step of steps) {
      if (isRunaway() || played.filter((each) => !STEPS[each.do].changesKeys).length === MAX_STEPS) break;
      if (STEPS[step.do].applies && !STEPS[step.do].applies(world, step)) continue;
      played.push(step);
      if (STEPS[step.do].removesText) await world.scan();
      callsBefore = world.calls.length;
      await STEPS[step.do].run(world, step);
      await world.settle();
    }
    if (world.previews.length > 0) await world.scan();
    await confirmPreviews(world);
    world.armed = undefined;
    if (world.openEncryptRun) await world.encrypt();
    // A handler that is told to fail goes on failing, so its jobs end as dead. Failing ticks would never end.
    for (const role of roles)
      if (hasCron(role) || !['fail', 'die'].includes(world.moods[role])) world.setMood(role, 'work');

    // The other replica must finish all the work while the frozen or killed one is still away.
    let result = { stuck: await drain(world, isRunaway, now()) };
    if (!result.stuck && !isRunaway()) {
      const frozen = world.replicas.find(({ state }) => state === 'frozen');
      frozen?.thaw();
      // What it was about to commit when it froze must now be refused.
      if (frozen) await sleep(500);
      // These take long, and jobs can start meanwhile. So they must come before the last read.
      if (hasViewer)
        world.shownToViewer = await fetchEverything(`${world.healthy.url}/viewer`, '', { maxRows: ROWS_FOR_VIEWER });
      await world.scan({ withDump: true });
      result = await readWhenQuiet(world, isRunaway);
    }
    const history = Object.assign(world, result, { runaway: isRunaway() });
    inspect?.(history);
    return Object.entries(INVARIANTS).flatMap(([invariant, { check, evenIfUnfinished }]) => {
      const [detail] = history.end || evenIfUnfinished ? check(history, history.end) : [];
      return detail ? [{ invariant, detail, scenario }] : [];
    });
  } catch (error) {
    return [{ invariant: '8: replicas start, stop and answer', detail: error.message, scenario }];
  } finally {
    await world.close();
  }
}
