// The promises, as checks of a finished run. To cover a new feature, add an entry to INVARIANTS.
// Each check gets the run's history (see world.js) and what the API and `effects` show at its end (see play.js).
// It yields a sentence for each breach. No check predicts what the inbox does: each says what must never happen.
import { isDeepStrictEqual } from 'node:util';
import { KEYS, TOKEN } from '../support/sender.js';
import { CUSTOMERS, customerIn, DOCUMENTS, FORGED, SECRET } from './documents.js';
import { HANDLERS, isJoinEvent, ROLLED_BACK, roleOf, subscribes, TIMER } from './handlers.js';
import {
  actionsOf,
  actionsOn,
  emitKeyOf,
  erasedMarksOf,
  forcedErasures,
  groupBy,
  hasRetention,
  isAcknowledged,
  isDisturbed,
  isValid,
  jobsOf,
  keptItsLease,
  nameOf,
  rowsOf,
  sumOf,
} from './history.js';
import { CRON_INVARIANTS } from './invariants-cron.js';
import { isOfCompleteGroup, JOIN_INVARIANTS } from './invariants-joins.js';
import { PARTITION_INVARIANTS } from './invariants-partitions.js';
import { PRIVACY_INVARIANTS } from './invariants-privacy.js';
import { isWithdrawn, TIMER_INVARIANTS, wasWithdrawn } from './invariants-timers.js';
import { REASON } from './steps.js';

export const INVARIANTS = {
  ...TIMER_INVARIANTS,
  ...CRON_INVARIANTS,
  ...JOIN_INVARIANTS,
  ...PARTITION_INVARIANTS,
  ...PRIVACY_INVARIANTS,

  '1: a delivery gets 2xx or 503': {
    evenIfUnfinished: true,
    *check({ deliveries, faults }) {
      for (const { document, edition, answer } of deliveries) {
        const allowed = [...(edition === 'forged' ? [401] : [200, 202]), 503];
        if (faults.length > 0) allowed.push('none', undefined);
        if (!allowed.includes(answer?.status)) yield `The ${edition} ${document} got ${answer?.status}.`;
      }
    },
  },

  '1: a 2xx means that the delivery is committed': {
    *check(run, { events, held }) {
      const bodies = [...events, ...held].map(({ body }) => body);
      const mayBeErased = hasRetention(run) || actionsOf(run, 'erase').length > 0;
      for (const delivery of run.deliveries.filter(isAcknowledged)) {
        const { document, edition, body } = delivery;
        if (isValid(delivery) && !events.some(({ dedupeKey }) => dedupeKey === document))
          yield `${document} has no event.`;
        if (!mayBeErased && !bodies.includes(body)) yield `The bytes of the ${edition} ${document} are not stored.`;
      }
    },
  },

  '1: an export has every body that is stored': {
    *check(run, { events, held, exported }) {
      // Retention can remove a body between two requests.
      if (hasRetention(run)) return;
      for (const { id, body, state } of [...events, ...held])
        if (body !== undefined && state !== 'dismissed' && !exported.some((line) => line.body === body))
          yield `${id} is not in the export.`;
    },
  },

  '2: a dedupe key makes one event': {
    *check({ deliveries, firstSeen }) {
      const events = [...firstSeen.values()].filter(({ dedupeKey }) => dedupeKey);
      for (const [key, { length }] of groupBy(events, ({ type, dedupeKey }) => `${type} ${dedupeKey}`))
        if (length > 1) yield `${key} has ${length} events.`;
      const accepted = deliveries.filter(({ answer }) => answer?.body?.status === 'accepted');
      for (const [document, { length }] of groupBy(accepted, ({ document }) => document))
        if (length > 1) yield `${document} was accepted ${length} times.`;
    },
  },

  '3: each subscribed handler runs for each event': {
    *check(run, end) {
      for (const event of end.events) {
        for (const { role, lostItsHistory } of Object.values(run.handlers)) {
          if (!subscribes(role, event.type) || lostItsHistory) continue;
          const { length } = event.jobs.filter(({ handler }) => roleOf(handler) === role);
          if (length > 1 || (length === 0 && !event.erasedBy)) yield `Event ${event.id} has ${length} jobs of ${role}.`;
        }
      }
      for (const job of jobsOf(end)) {
        const endings = run.callsOf(job).map(({ how }) => how);
        if (job.state === 'done' && !endings.includes('returned'))
          yield `${nameOf(job)} is done, but no call returned.`;
        const hasFailed = run
          .callsOf(job)
          .some(({ how, verdict }) => how === 'threw' || verdict === 'roll back an emit');
        if (job.state === 'dead' && !hasFailed && !isDisturbed(run))
          yield `${nameOf(job)} is dead, but no call threw: ${job.error}`;
      }
    },
  },

  '3: what a job writes commits exactly once': {
    *check(run, end) {
      for (const job of jobsOf(end)) {
        if (HANDLERS[roleOf(job.handler)].writes === false) continue;
        const replays = actionsOn(run, 'replay', job).filter(({ fields }) => ['done', 'missed'].includes(fields.state));
        const twins = job.event.jobs.filter(({ handler }) => roleOf(handler) === roleOf(job.handler));
        const least = job.state === 'done' ? 1 : 0;
        const most = replays.length + (twins.some(({ state }) => state === 'done') ? 1 : 0);
        const { length } = rowsOf(end, job);
        if (length < least || length > most) yield `${nameOf(job)} is ${job.state}, and committed ${length} rows.`;
      }
      for (const { call: id, role } of end.effects) {
        const { how } = run.calls.find((call) => call.id === id) ?? {};
        if (how === 'threw' || how === 'aborted') yield `A call of ${role} ${how}, and its row committed.`;
      }
    },
  },

  '3: what a job emits commits with the job': {
    *check(run, end) {
      const seen = [...run.firstSeen.values()];
      const released = actionsOf(run, 'release').flatMap(({ answer }) => answer?.body?.releases ?? []);
      for (const job of jobsOf(end)) {
        const role = roleOf(job.handler);
        const calls = run.callsOf(job).filter(({ emitted }) => emitted);
        const hasCommitted = job.state === 'done' || rowsOf(end, job).length > 0;
        for (const [type, , { key } = {}] of calls[0]?.emitted ?? []) {
          const children = seen.filter((event) => event.type === type && event.parentId === job.eventId);
          const isThere = key
            ? seen.some((event) => event.type === type && ['', key].includes(emitKeyOf(event)))
            : children.length > 0;
          if (hasCommitted && !isThere) yield `${nameOf(job)} committed without its ${type}.`;
          if (run.handlers[role].lostItsHistory) continue;
          // A replay that reads other parts emits other bytes. That emit is held, and an operator can release it.
          const { length } = children.filter(({ id }) => !released.some(({ eventId }) => eventId === id));
          if (!key && length > 1) yield `${nameOf(job)} emitted ${type} ${length} times.`;
          if (!hasCommitted && children.length > 0 && actionsOn(run, 'replay', job).length === 0)
            yield `${nameOf(job)} is ${job.state}, but its ${type} committed.`;
        }
      }
    },
  },

  '3: an emit commits if its transaction does, and not otherwise': {
    *check({ emits, firstSeen }) {
      const events = [...firstSeen.values()];
      for (const { id, type } of events) if (type === ROLLED_BACK) yield `Event ${id} was rolled back, and exists.`;
      for (const { type, key, via } of emits.filter(isAcknowledged))
        if (via !== 'rollback' && !events.some((event) => event.type === type && ['', key].includes(emitKeyOf(event))))
          yield `The app's emit of ${key} has no event.`;
    },
  },

  "3: a handler's surroundings are what they seem": {
    *check(run) {
      for (const { role, how, verdict, error, inRequest } of run.calls) {
        if (inRequest) yield `${role} ran in the async context of a request.`;
        // A join goes on without a part that an operator erased. A sender's group does not.
        const mayLackAPart = hasRetention(run) || (role === 'gather' && actionsOf(run, 'erase').length > 0);
        const readAnErasedPart = HANDLERS[role].readsParts && mayLackAPart;
        if (how === 'threw' && !verdict && !readAnErasedPart && !isDisturbed(run))
          yield `${role} met an error: ${error}`;
      }
    },
  },

  '3: a job keeps its idempotency key and its ctx.handler': {
    *check(run, end) {
      for (const job of jobsOf(end)) {
        // A handler that was renamed without `formerly` is a new handler, and may be given the old one's events.
        if (actionsOn(run, 'replay', job).some(({ fields }) => fields.state === 'missed')) continue;
        const identities = run.callsOf(job).map(({ jobs, storedName }) => {
          const { idempotencyKey } = jobs.find(({ eventId }) => eventId === job.eventId);
          return HANDLERS[roleOf(job.handler)].options.batchSize ? idempotencyKey : `${storedName} ${idempotencyKey}`;
        });
        if (new Set(identities).size > 1) yield `${nameOf(job)} ran as ${identities.join(', and ')}.`;
      }
    },
  },

  '3: a call that committed is not reported as failed': {
    *check({ calls }, { effects }) {
      for (const { id, role, reported } of calls)
        if (reported && effects.some(({ call }) => call === id))
          yield `A call of ${role} committed, and onError was told "${reported}".`;
    },
  },

  '3: only a call or a crash counts as an attempt': {
    *check(run, end) {
      if (run.faults.some(({ kind }) => kind === 'kill') || run.replicas.some(({ stalls }) => stalls.length > 0))
        return;
      for (const job of jobsOf(end)) {
        const { length } = run.callsOf(job);
        if (job.attempts > length) yield `${nameOf(job)} shows ${job.attempts} attempts after ${length} calls.`;
      }
    },
  },

  '4: jobs with one serial key do not overlap': {
    evenIfUnfinished: true,
    *check(run) {
      const serial = run.calls.filter(({ jobs }) => jobs[0].serialKey);
      for (const first of serial) {
        for (const second of serial) {
          const isRival = first.role === second.role && first.jobs[0].serialKey === second.jobs[0].serialKey;
          const overlaps = first.startedAt < second.startedAt && second.startedAt < (first.endedAt ?? Infinity);
          // Either call can lack its lease: a process that froze just after a claim starts that job when it thaws.
          const bothAreLeased = [first, second].every((call) => keptItsLease(run, call, second.startedAt));
          if (isRival && overlaps && bothAreLeased)
            yield `${second.role} started event ${second.jobs[0].eventId} while it ran event ${first.jobs[0].eventId}.`;
        }
      }
    },
  },

  "4: a serial key's newest job runs last": {
    *check(run, end) {
      // Deliveries that are in progress together may go in either order.
      if (
        run.deliveries.some(({ answeredAt }, index) => !(answeredAt < (run.deliveries[index + 1]?.sentAt ?? Infinity)))
      )
        return;
      const keyOf = (job) => run.callsOf(job)[0]?.jobs.find(({ eventId }) => eventId === job.eventId).serialKey;
      const serial = jobsOf(end).filter(keyOf);
      for (const [key, jobs] of groupBy(serial, (job) => `${job.handler} ${keyOf(job)}`)) {
        const newest = jobs.at(-1);
        const selectsAll = ({ fields }) => fields.state === 'done' && !fields.id;
        if (!jobs.flatMap((job) => actionsOn(run, 'replay', job)).every(selectsAll)) continue;
        if (newest.state !== 'done' || newest.event.erasedBy || run.handlers[roleOf(newest.handler)].lostItsHistory)
          continue;
        const lastRowOf = (job) => rowsOf(end, job).at(-1)?.n;
        const later = jobs.find((job) => lastRowOf(job) > lastRowOf(newest));
        if (later) yield `For ${key}, event ${later.eventId} ran after the newest, ${newest.eventId}.`;
      }
    },
  },

  '5: a handler that is not replayable commits once for each delivery': {
    *check(run, { effects }) {
      if ([...actionsOf(run, 'release'), ...actionsOf(run, 'replay')].some(({ fields }) => fields.force)) return;
      const isGuarded = ({ role }) => HANDLERS[role].options.replayable === false;
      for (const [key, { length }] of groupBy(effects.filter(isGuarded), (row) => `${row.role} for ${row.document}`))
        if (length > 1) yield `${key} committed ${length} times.`;
      for (const [key, calls] of groupBy(
        run.calls.filter(isGuarded),
        ({ role, jobs }) => `${role} for ${jobs[0].payload.document}`,
      )) {
        const { size } = new Set(calls.map(({ jobs }) => jobs[0].idempotencyKey));
        if (size > 1) yield `${key} was called under ${size} idempotency keys.`;
      }
    },
  },

  '5: a job that is cancelled during its call shows the attempt': {
    *check(run, end) {
      for (const job of jobsOf(end)) {
        if (job.state !== 'cancelled' || job.event.erasedBy || actionsOn(run, 'replay', job).length > 0) continue;
        const wasRunning = (call) =>
          call.name === job.handler &&
          actionsOn(run, 'cancel', job).every(
            ({ sentAt, answeredAt }) => call.startedAt < sentAt && answeredAt < call.endedAt,
          ) &&
          keptItsLease(run, call, call.endedAt);
        const isShown = job.attempts > 0 || job.event.attempts.some(({ handler }) => handler === job.handler);
        if (actionsOn(run, 'cancel', job).length > 0 && run.callsOf(job).some(wasRunning) && !isShown)
          yield `${nameOf(job)} was cancelled during its call, and shows no attempt.`;
      }
    },
  },

  '6: nothing is ended or erased unless an operator asks': {
    *check(run, end) {
      for (const id of run.firstSeen.keys()) if (!end.events.some((event) => event.id === id)) yield `${id} is gone.`;
      for (const event of end.events) {
        const { id, type, erasedBy, body } = event;
        // The invariants of timers check that a later call asked for this.
        if (type === TIMER && isWithdrawn(event)) continue;
        // An erasure of an event that has no body counts nothing, and still marks the event as erased by an operator.
        const erasures =
          hasRetention(run) || wasWithdrawn(run, end, id)
            ? run.actions.filter(({ verb }) => verb === 'erase')
            : actionsOf(run, 'erase');
        const isAsked = erasedBy === 'retention' ? hasRetention(run) : erasures.length > 0;
        if ((erasedBy || body === undefined) && !isAsked) yield `Event ${id} has lost its body.`;
      }
      for (const job of jobsOf(end)) {
        // The inbox itself cancels the jobs of a group's timeout, once the group is whole.
        if (job.type === 'inbox:group.incomplete') continue;
        if (isJoinEvent(job) && job.type.endsWith('.incomplete') && isOfCompleteGroup(run, end, job.eventId)) continue;
        const verb = { cancelled: 'cancel', dismissed: 'dismiss' }[job.state];
        const isForced = job.event.erasedBy === 'operator' || job.type.startsWith('inbox:') || isJoinEvent(job);
        if (verb && actionsOn(run, verb, job).length === 0 && !(isForced && forcedErasures(run).length > 0))
          yield `${nameOf(job)} is ${job.state}.`;
        if (job.state === 'dead' && job.event.erasedBy === 'retention') yield `${nameOf(job)} is dead, with no body.`;
      }
    },
  },

  '6: an action changes only what its preview counted': {
    evenIfUnfinished: true,
    *check({ actions }) {
      for (const { verb, role, fields, preview, answer } of actions) {
        // Such a replay also takes the jobs that have finished since, so that a serial key's newest job runs last.
        if (verb === 'replay' && fields.state === 'done' && HANDLERS[role].options.serialKey) continue;
        if (!preview || answer?.status !== 200) continue;
        if (answer.body.count > preview.count)
          yield `${verb} counted ${preview.count} and changed ${answer.body.count}.`;
        // An erasure's list of handlers is about the jobs that it ends, and a running job can emit more of those.
        for (const { name, count } of verb === 'erase' ? [] : answer.body.handlers) {
          const counted = preview.handlers.filter((each) => roleOf(each.name) === roleOf(name));
          if (count > sumOf(counted)) yield `${verb} counted ${sumOf(counted)} jobs of ${name}, and changed ${count}.`;
        }
      }
    },
  },

  '6: of two operators who confirm the same replay, only one acts': {
    evenIfUnfinished: true,
    *check({ actions }) {
      const replays = actions.filter(({ fields, answer }) => fields.state === 'done' && answer?.body?.count > 0);
      for (const slow of replays) {
        const isBetween = ({ previewedAt, answeredAt }) => slow.previewedAt < previewedAt && answeredAt < slow.sentAt;
        if (replays.some((quick) => isBetween(quick) && isDeepStrictEqual(quick.fields, slow.fields)))
          yield `The done jobs of ${slow.role} were replayed twice.`;
      }
    },
  },

  '6: every action is on record, as it was made': {
    *check({ actions }, { audit }) {
      for (const { action, reason } of audit) if (reason !== REASON) yield `The reason for ${action} is "${reason}".`;
      const changes = actions.filter(({ answer }) => answer?.body?.count > 0);
      for (const [verb, made] of groupBy(changes, ({ verb }) => verb)) {
        const told = sumOf(made.map(({ answer }) => answer.body));
        const recorded = sumOf(audit.filter(({ action }) => action === verb));
        if (recorded < told) yield `${verb} changed ${told}, and the audit has ${recorded}.`;
      }
    },
  },

  '6: a forgotten handler gets no more jobs': {
    *check({ actions, deliveries }, { events }) {
      for (const { verb, answer, answeredAt } of actions) {
        if (verb !== 'forget' || answer?.status !== 200) continue;
        for (const [document, [first]] of groupBy(deliveries.filter(isValid), ({ document }) => document)) {
          const jobs = events.find(({ dedupeKey }) => dedupeKey === document)?.jobs ?? [];
          if (first.sentAt > answeredAt && jobs.some(({ handler }) => handler === answer.body.handler))
            yield `${answer.body.handler} got a job for ${document}.`;
        }
      }
    },
  },

  "6: erasing one customer spares the other customers' rows": {
    *check(run, { events }) {
      const erasures = actionsOf(run, 'erase');
      // A row that is already erased cannot show that the text tells the rows apart.
      if (hasRetention(run) || erasures.some(({ fields }) => !fields.containing)) return;
      for (const { id, type, erasedBy } of events) {
        const customer = customerIn(emitKeyOf(run.firstSeen.get(id)));
        if (erasedBy && CUSTOMERS.includes(customer) && !erasures.some(({ fields }) => fields.containing === customer))
          yield `The ${type} of ${customer} was erased.`;
      }
    },
  },

  '7: erased text is gone, and does not come back': {
    *check(run, { shown }) {
      for (const mark of erasedMarksOf(run))
        for (const { path, text } of shown) if (text.includes(mark)) yield `${mark} is in ${path}.`;
    },
  },

  '7: erased text is in no stored log': {
    *check(run, { events, storedLogs }) {
      for (const { eventId, log } of storedLogs) {
        for (const mark of erasedMarksOf(run)) if (log.includes(mark)) yield `${mark} is in a log of event ${eventId}.`;
        if (events.find(({ id }) => id === eventId)?.erasedBy === 'operator') yield `The erased ${eventId} has a log.`;
      }
    },
  },

  '7: a job that an erasure ends stays on record': {
    *check(run, end) {
      const { handlers, firstSeen } = run;
      // A timer that is replaced or called off loses its waiting jobs.
      for (const event of end.events.filter(({ id, erasedBy }) => erasedBy && !wasWithdrawn(run, end, id))) {
        const roles = event.jobs.map(({ handler }) => roleOf(handler));
        for (const role of firstSeen.get(event.id).jobs.map(({ handler }) => roleOf(handler)))
          if (!roles.includes(role) && !handlers[role].lostItsHistory)
            yield `The job of ${role} for event ${event.id} has vanished.`;
      }
    },
  },

  '8: a failing handler is reported once, and only after three failures': {
    *check(run, { events }) {
      const alerts = events.filter(({ type, body }) => type === 'inbox:handler.failing' && body);
      for (const [role, { length }] of groupBy(alerts, ({ body }) => roleOf(JSON.parse(body).handler))) {
        if (length > 1 && !run.handlers[role].lostItsHistory) yield `${role} was reported ${length} times.`;
        const failures = run.calls.filter(
          (call) => call.role === role && (call.how === 'threw' || call.verdict === 'roll back an emit'),
        );
        if (failures.length < 3 && !isDisturbed(run)) yield `${role} was reported after ${failures.length} failures.`;
      }
    },
  },

  '8: a crashed or frozen process does not stop the others': {
    evenIfUnfinished: true,
    *check({ stuck, crashes, logs }) {
      if (stuck) yield `Still waiting: ${stuck}.`;
      if (crashes > 0) yield `A replica ended by itself: ${logs.filter((line) => !line.startsWith('{')).join('\n')}`;
    },
  },

  '8: a chain of events ends': {
    evenIfUnfinished: true,
    *check({ runaway, calls }) {
      if (runaway) yield `The calls go on: ${calls.slice(-4).map(({ role }) => role)}.`;
    },
  },

  '9: nothing unverified is shown or handled': {
    *check({ calls, logs }, { shown }) {
      for (const { path, text } of shown) if (text.includes(FORGED)) yield `A forged body is in ${path}.`;
      if (JSON.stringify([calls.map(({ jobs }) => jobs), logs]).includes(FORGED))
        yield 'A forged body reached a handler or the log.';
    },
  },

  '9: secrets and payloads stay out of logs, metrics and alerts': {
    *check({ logs }, { events, metrics }) {
      const alerts = events
        .filter((event) => event.source === 'inbox' || isJoinEvent(event))
        .map(({ body }) => body ?? '');
      // The handlers themselves write this field to `ctx.log`.
      const lines = logs.map((line) => line.replace(/"ownNote":"[^"]*"/, ''));
      for (const text of [...lines, ...metrics.split('\n'), ...alerts])
        if ([...CUSTOMERS, SECRET, KEYS.portal, TOKEN].some((secret) => text.includes(secret))) yield text;
    },
  },

  '10: an emitted payload arrives as it was emitted': {
    *check({ calls, emits, timerCalls }, { events }) {
      const sent = [
        ...emits,
        ...timerCalls,
        ...calls.flatMap(({ timer }) => timer ?? []),
        ...calls.flatMap(({ emitted = [] }) => emitted.map(([, payload]) => ({ payload }))),
      ];
      for (const { eventId, payload } of calls.flatMap(({ jobs }) => jobs)) {
        const isEmitted = events.some((event) => event.id === eventId && event.source === 'app' && !isJoinEvent(event));
        if (isEmitted && !sent.some((emit) => isDeepStrictEqual(emit.payload, payload)))
          yield `Nobody emitted ${JSON.stringify(payload)}.`;
      }
    },
  },

  "10: a value reaches the user's table as it was sent": {
    *check(_run, { effects }) {
      const digitsOf = (number) => (number.includes('.') ? number.replace(/\.?0+$/, '') : number);
      for (const { role, document, amount } of effects)
        if (amount !== null && document in DOCUMENTS && digitsOf(amount) !== digitsOf(DOCUMENTS[document].amount))
          yield `${role} wrote ${amount} for ${DOCUMENTS[document].amount}.`;
    },
  },
};
