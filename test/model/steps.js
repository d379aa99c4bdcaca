// All that can happen in a run. To cover a new feature, add an entry to STEPS.
import fc from 'fast-check';
import { KEYS, sign } from '../support/sender.js';
import { sleep } from '../support/wait.js';
import { now } from './clock.js';
import { bodyOf, CUSTOMERS, DOCUMENTS, markOf, withSecret } from './documents.js';
import { LONG_DELAY_MS, loanPart, PART, ROLLED_BACK, SHORT_DELAY_MS, TASK, TIMER } from './handlers.js';

const RETENTION_MS = 1_000;
// Long enough for two transactions that start together to be open at the same time.
const LINGER_MS = 150;
export const REASON = 'ticket 14217';
/** No body has this value, but the operators' reason has its digits. */
const NOBODY = '"42"';

const oneOf = (...values) => fc.constantFrom(...values);
const sometimes = (arbitrary) => fc.oneof(fc.constant(undefined), fc.constant(undefined), arbitrary);
const flag = oneOf(undefined, true);
const replica = oneOf(undefined, 1);
const document = oneOf(...Object.keys(DOCUMENTS));
const account = oneOf('A', 'A', 'A', 'B');
const customer = oneOf(...CUSTOMERS);
/** How the app reaches the inbox: through the admin API, or in a transaction of its own that ends in this way. */
const via = oneOf('api', 'commit', 'rollback');
/** A place among the events that have jobs, oldest first. */
const event = sometimes(fc.nat(3));

const idAt = ({ events }, place) => events.filter(({ jobs }) => jobs.length > 0)[place]?.id;
const wasSent = ({ deliveries }, { document }) =>
  deliveries.some((sent) => sent.document === document && sent.edition === 'original');
const hasHeld = ({ events }) => events.some(({ type }) => type === 'inbox:delivery.held');
const changesMood = ({ moods }, { role, mood }) => (moods[role] ?? 'work') !== mood;
const hasRole =
  (...roles) =>
  ({ handlers }) =>
    roles.some((role) => role in handlers);
export const isPaused = ({ actions }, { role }) =>
  actions.findLast((action) => action.role === role && ['pause', 'resume'].includes(action.verb))?.verb === 'pause';

/** Whether the step's filter would find a job. `states` are those that its verb takes when it names none. */
const findsJob =
  (...states) =>
  (world, { role, state, event }) =>
    world.jobs.some(
      (job) =>
        (state ? job.state === state : states.includes(job.state)) &&
        (!role || job.handler === world.handlers[role].name) &&
        (event === undefined || job.eventId === idAt(world, event)),
    );

function deliver(world, { document, edition = 'original' }, replica) {
  const body = bodyOf(document, edition);
  const delivery = { document, edition, body };
  world.deliveries.push(delivery);
  const headers = { 'x-signature': sign(body, edition === 'forged' ? 'whk_another_key' : KEYS.portal) };
  return world.send(replica, `${replica.url}/webhooks/portal`, { method: 'POST', body, headers }, delivery);
}

function callInApp(world, replica, name, fields, record) {
  const body = JSON.stringify({ ...fields, ending: record.via });
  return world.send(replica, `${replica.url}/app/${name}`, { method: 'POST', body }, record);
}

function emitFromApp(world, { payload, ...fields }, via, index) {
  const emit = { ...fields, payload: withSecret(payload) };
  const record = { ...emit, via };
  world.emits.push(record);
  const replica = world.replicaFor(index);
  return via === 'api' ? world.api('/emit', emit, replica, record) : callInApp(world, replica, 'emit', emit, record);
}

function partOf({ customer, account, place, edition }) {
  const key = markOf(customer, `app-${place}`);
  return {
    type: PART,
    payload: { marks: [key], place, ...(edition && { edition }) },
    key,
    group: loanPart(account, place),
  };
}

/** Without `delayMs`, this calls the timer off. */
function moveTimerFromApp(world, { account: key, delayMs, via, replica: index, lingerMs }) {
  const call = delayMs ? { key, delayMs, payload: withSecret({ call: world.timerCalls.length }) } : { key };
  const record = { ...call, via };
  world.timerCalls.push(record);
  const replica = world.replicaFor(index);
  if (via !== 'api') return callInApp(world, replica, 'timer', { ...call, lingerMs }, record);
  return world.api(delayMs ? '/schedule' : '/unschedule', { type: TIMER, ...call }, replica, record);
}

/** Sends an operator's request. If its fate is unknown, sends it again under its `actionId`, as the manual says. */
export async function act(world, action, index) {
  world.actions.push(action);
  const { path = `/${action.verb}`, fields, preview } = action;
  const body = { ...fields, reason: REASON, actionId: preview?.actionId, seenAt: preview?.seenAt };
  const answer = await world.api(path, body, world.replicaFor(index), action);
  if (body.actionId && [503, 'none'].includes(answer?.status)) {
    Object.assign(action, { answer: undefined, answeredAt: undefined });
    await world.api(path, body, world.healthy, action);
  }
}

export async function confirmPreviews(world, index) {
  for (const action of world.previews.splice(0)) await act(world, action, index);
}

/** A verb with a preview. With `later`, the operator answers the question only at the next `confirm` step. */
const bulkVerb = (verb, { fields = () => ({}), ...step }) => ({
  ...step,
  fields: (role) => ({ ...fields(role), later: flag, replica }),
  async run(world, { do: _, role, event, later, replica, ...given }) {
    const id = idAt(world, event);
    const action = { verb, role, fields: { ...given, id, handler: world.handlers[role]?.name }, previewedAt: now() };
    const answer = await world.api(`/${verb}`, { ...action.fields, dryRun: true });
    if (answer?.status !== 200) return;
    action.preview = answer.body;
    if (later) world.previews.push(action);
    else await act(world, action, replica);
  },
});

export const actOnHandler = (world, verb, role, name = world.handlers[role].name, index = 0) =>
  act(world, { verb, role, fields: {}, path: `/handlers/${name}/${verb}` }, index);

const handlerVerb = (verb, applies, nameOf = ({ name }) => name) => ({
  weight: 2,
  applies,
  fields: (role) => ({ role, replica }),
  run: (world, { role, replica }) => actOnHandler(world, verb, role, nameOf(world.handlers[role]), replica),
});

async function restart(world, replicas) {
  await world.heal();
  await Promise.all(replicas.map((replica) => replica.stop()));
  await Promise.all(replicas.map((replica) => world.start(replica)));
}

/** One fault at a time, so that one replica is always well. With `statements: 0` it strikes at once. */
const fault = (kind, weight, statements) => ({
  weight,
  isFault: true,
  applies: ({ armed }) => !armed,
  fields: () => ({ statements, replica, idleToo: sometimes(flag) }),
  async run(world, { statements, replica = 0, idleToo }) {
    await world.heal();
    if (statements === 0) world.strike(kind, world.replicas[replica]);
    else world.armed = { kind, replica: world.replicas[replica], statements, idleToo };
  },
});

/**
 * - `fields(role)` gives fast-check's arbitraries for a step's fields. `role` picks one of the run's handlers.
 * - `applies(world, step)` says whether the step would do anything now. A run skips the steps that would not.
 * - `weight` is how often the step is drawn. A step that seldom applies has a high weight.
 * - A run has every step that is `always` there, and a random set of the others.
 * - Before a step with `removesText`, the tables are scanned, because the step could remove the signs of a leak.
 * - The steps with `changesKeys` are only in the runs that turn encryption on or rotate the key.
 */
export const STEPS = {
  deliver: {
    always: true,
    weight: 4,
    fields: () => ({ document, replica }),
    applies: (world, step) => !wasSent(world, step),
    run: (world, step) => deliver(world, step, world.replicaFor(step.replica)),
  },
  'deliver to both': {
    weight: 2,
    fields: () => ({ document }),
    run: (world, step) => Promise.all([0, 1].map((index) => deliver(world, step, world.replicaFor(index)))),
  },
  'deliver again': {
    weight: 10,
    fields: () => ({ document, edition: oneOf('corrected', 'corrected', 'corrected', 'original'), replica }),
    applies: wasSent,
    run: (world, step) => deliver(world, step, world.replicaFor(step.replica)),
  },
  'deliver a bad one': {
    weight: 1,
    fields: () => ({ document, edition: oneOf('invalid', 'forged'), replica }),
    run: (world, step) => deliver(world, step, world.replicaFor(step.replica)),
  },
  'emit from the app': {
    weight: 2,
    fields: () => ({ customer, via, replica }),
    run(world, { customer, via, replica }) {
      const key = markOf(customer, 'app');
      const type = via === 'rollback' ? ROLLED_BACK : 'app:row';
      return emitFromApp(world, { type, payload: { marks: [key] }, key }, via, replica);
    },
  },
  'move a timer': {
    always: true,
    weight: 4,
    fields: () => ({ account, delayMs: oneOf(LONG_DELAY_MS, LONG_DELAY_MS, SHORT_DELAY_MS, undefined), via, replica }),
    applies: hasRole('ring'),
    run: moveTimerFromApp,
  },
  'move a timer on both': {
    always: true,
    weight: 1,
    fields: () => ({ account, delayMs: oneOf(LONG_DELAY_MS, undefined) }),
    applies: hasRole('ring'),
    run: (world, { account, delayMs }) =>
      Promise.all(
        [LONG_DELAY_MS, delayMs].map((delayMs, replica) =>
          moveTimerFromApp(world, { account, delayMs, via: 'commit', replica, lingerMs: LINGER_MS }),
        ),
      ),
  },
  // The key does not name the account, so an emit that is a duplicate can join a second group.
  // The other edition of a part is held as a conflict.
  'emit a part': {
    always: true,
    weight: 3,
    fields: () => ({ customer, account, place: oneOf(0, 1), edition: oneOf(undefined, 'corrected'), via, replica }),
    applies: hasRole('file'),
    run: (world, { via, replica, ...part }) => emitFromApp(world, partOf(part), via, replica),
  },
  'emit two parts at once': {
    always: true,
    weight: 1,
    fields: () => ({ customer, account }),
    applies: hasRole('file'),
    run: (world, step) =>
      Promise.all([0, 1].map((place) => emitFromApp(world, partOf({ ...step, place }), 'commit', place))),
  },
  flood: {
    always: true,
    weight: 2,
    fields: () => ({ account }),
    applies: hasRole('share', 'meter'),
    run: (world, { account }) =>
      Promise.all(
        [0, 1, 0, 1, 0].map((replica) =>
          emitFromApp(world, { type: TASK, payload: { account }, key: `task-${world.emits.length}` }, 'api', replica),
        ),
      ),
  },

  gate: {
    always: true,
    weight: 3,
    fields: (role) => ({ role, mood: oneOf('wait before writing', 'wait after writing') }),
    applies: changesMood,
    run: (world, { role, mood }) => world.setMood(role, mood),
  },
  answer: {
    always: true,
    weight: 3,
    fields: (role) => ({
      role,
      mood: oneOf('work', 'work', 'work', 'die', 'die', 'fail', 'defer', 'roll back an emit'),
    }),
    applies: changesMood,
    run: (world, { role, mood }) => world.setMood(role, mood),
  },
  wait: { weight: 1, fields: () => ({}), run: () => sleep(SHORT_DELAY_MS + 300) },

  confirm: {
    removesText: true,
    always: true,
    weight: 3,
    fields: () => ({ replica }),
    applies: ({ previews }) => previews.length > 0,
    run: (world, { replica }) => confirmPreviews(world, replica),
  },
  replay: bulkVerb('replay', {
    always: true,
    weight: 20,
    fields: (role) => ({ state: oneOf('dead', 'cancelled', 'dismissed'), role: sometimes(role), event }),
    applies: findsJob(),
  }),
  'replay done': bulkVerb('replay', {
    weight: 10,
    fields: (role) => ({ state: oneOf('done'), role, event }),
    applies: findsJob(),
  }),
  'replay missed': bulkVerb('replay', {
    always: true,
    weight: 5,
    fields: (role) => ({ state: oneOf('missed'), role, force: sometimes(flag) }),
    applies: ({ handlers }, { role }) => handlers[role].lostItsHistory,
  }),
  retry: bulkVerb('retry', {
    weight: 5,
    fields: (role) => ({ state: oneOf(undefined, 'scheduled'), role: sometimes(role), event }),
    applies: findsJob('pending'),
  }),
  cancel: bulkVerb('cancel', {
    weight: 12,
    fields: (role) => ({ state: oneOf(undefined, 'pending', 'running', 'scheduled'), role: sometimes(role), event }),
    applies: findsJob('pending', 'running', 'scheduled'),
  }),
  dismiss: bulkVerb('dismiss', { weight: 3, fields: () => ({ event }), applies: findsJob('dead') }),
  'dismiss held': bulkVerb('dismiss', { weight: 2, fields: () => ({ held: oneOf(true) }), applies: hasHeld }),
  release: bulkVerb('release', {
    always: true,
    weight: 4,
    fields: () => ({ kind: oneOf('conflict', undefined), force: sometimes(flag) }),
    applies: hasHeld,
  }),
  erase: bulkVerb('erase', {
    removesText: true,
    weight: 3,
    fields: () => ({ containing: oneOf(...CUSTOMERS, ...CUSTOMERS, NOBODY), force: flag }),
    applies: ({ deliveries }, { containing }) =>
      containing === NOBODY || deliveries.some(({ body }) => body.includes(containing)),
  }),
  'erase one': bulkVerb('erase', {
    removesText: true,
    weight: 2,
    fields: () => ({ event: fc.nat(3), force: flag }),
    applies: (world, { event }) => idAt(world, event),
  }),
  pause: handlerVerb('pause', (world, step) => !isPaused(world, step)),
  resume: { ...handlerVerb('resume', isPaused), always: true },
  forget: handlerVerb(
    'forget',
    ({ handlers }, { role }) => handlers[role].lostItsHistory,
    ({ earlier }) => earlier.at(-1),
  ),

  restart: {
    weight: 1,
    fields: () => ({ replica }),
    run: (world, { replica = 0 }) => restart(world, [world.replicas[replica]]),
  },
  rename: {
    weight: 2,
    fields: (role) => ({ role, formerly: flag }),
    async run(world, { role, formerly }) {
      await world.heal();
      const handler = world.handlers[role];
      const isRolling = formerly && handler.formerly.length === handler.earlier.length;
      // Two names are merged only when no process runs a handler under either name. A killed replica counts as running
      // until its lease ends.
      if (formerly && !isRolling && world.faults.length > 0) await sleep(world.settings.leaseSeconds * 1_000);
      handler.earlier.push(handler.name);
      handler.name = `${role}-${handler.earlier.length + 1}`;
      handler.formerly = formerly ? [...handler.earlier] : [];
      handler.lostItsHistory ||= !formerly;
      if (isRolling) for (const replica of world.replicas) await restart(world, [replica]);
      else await restart(world, world.replicas);
    },
  },
  'turn on retention': {
    removesText: true,
    weight: 1,
    fields: () => ({}),
    applies: ({ settings }) => !settings.retentionDays,
    async run(world) {
      world.settings.retentionDays = RETENTION_MS / 86_400_000;
      await restart(world, [world.replicas[1]]);
      await sleep(RETENTION_MS);
    },
  },

  'deploy keys': {
    changesKeys: true,
    weight: 24,
    fields: () => ({ replica }),
    applies: ({ keys }, { replica = 0 }) => keys.canDeployTo(replica),
    async run(world, { replica = 0 }) {
      await world.heal();
      world.keys.deployTo(replica);
      await restart(world, [world.replicas[replica]]);
    },
  },
  // It starts the command with this replica's keys, or lets a frozen run go on.
  encrypt: {
    changesKeys: true,
    weight: 10,
    fields: () => ({
      replica,
      freezeAfterReads: oneOf(undefined, 1, 1, 2, 3, 4, 5, 6),
      killAfterStatements: sometimes(fc.integer({ min: 1, max: 24 })),
    }),
    applies: ({ keys, openEncryptRun }, { replica = 0 }) =>
      openEncryptRun || ![undefined, keys.encryptedWith].includes(keys.of(replica).current),
    run: (world, { replica = 0, ...stop }) => world.encrypt(replica, stop),
  },

  kill: fault('kill', 1, fc.nat(4)),
  freeze: fault('freeze', 2, fc.nat(14)),
  'lose answer': fault('lose answer', 2, fc.integer({ min: 1, max: 3 })),
  heal: {
    always: true,
    weight: 3,
    fields: () => ({ afterLease: flag }),
    applies: ({ replicas }) => replicas.some(({ state }) => state !== 'up'),
    async run(world, { afterLease }) {
      if (afterLease) await sleep(world.settings.leaseSeconds * 1_500);
      await world.heal();
    },
  },
};
