// The user's program. It has handlers of every kind, and the steps decide how each call ends.
import { CUSTOMERS, customerIn, DOCUMENTS, withSecret } from './documents.js';

const DELIVERY = 'portal:extraction';
export const SHORT_DELAY_MS = 700;
export const LONG_DELAY_MS = 3_600_000;
/** The type of the events that are emitted in a transaction that rolls back. */
export const ROLLED_BACK = 'app:rolled-back';
export const TIMER = 'app:quiet';
export const TICK = 'inbox:tick';
export const PART = 'app:part';
export const TASK = 'app:task';
/** The parts of an account's join. A document's index in its sender's group says which part it is. */
export const LOAN_PARTS = ['returns', 'fee'];

export const loanPart = (account, place) => ({ kind: 'loan', id: account, part: LOAN_PARTS[place], of: LOAN_PARTS });
export const isJoinEvent = ({ type }) => /^app:(loan|run)\./.test(type);

/** What each document does to its account's timer. Null calls the timer off. */
const TIMER_DELAYS = {
  debounce: { d1: LONG_DELAY_MS, d2: SHORT_DELAY_MS, d3: null, d4: LONG_DELAY_MS },
  snooze: { d5: LONG_DELAY_MS, d6: null, d7: LONG_DELAY_MS, d8: SHORT_DELAY_MS },
};

const timerCallOf =
  (role) =>
  ({ payload: { document, account, marks } }, call) => {
    const delayMs = TIMER_DELAYS[role][document];
    if (delayMs === undefined) return undefined;
    // The payload differs in each call, so a timer that a replay sets again would be a conflict.
    return delayMs === null
      ? { key: account }
      : { key: account, delayMs, payload: withSecret({ document, marks, call }) };
  };

const byAccount = ({ payload }) => payload.account;
const summarise = (_event, marks) => [['app:summary', { marks }]];

/**
 * By role. A handler keeps its role when it is renamed. `options` go to the inbox as they are.
 * `emits(event, marks)` returns the arguments of each `ctx.emit`. `timerCall(event, callId)` returns a call of
 * `ctx.schedule`, or without a payload a call of `ctx.unschedule`. Every handler writes one row of `effects` for each
 * event, unless `writes` is false: the inbox commits jobs that do not write by another path.
 */
export const HANDLERS = {
  plain: { options: { on: DELIVERY } },
  quick: { options: { on: DELIVERY }, writes: false },
  serial: { options: { on: DELIVERY, serialKey: byAccount }, ignoresSignal: true },
  orm: { options: { on: DELIVERY }, usesTransactions: true },
  batch: { options: { on: [DELIVERY, 'app:row'], batchSize: 3 } },
  charge: { options: { on: DELIVERY, replayable: false, maxAttempts: 1 } },
  approve: {
    options: { on: DELIVERY },
    writes: false,
    emits: ({ payload: { document, marks, amount } }) => [['app:payout', { document, marks, amount }]],
  },
  pay: { options: { on: 'app:payout', replayable: false } },
  split: {
    options: { on: DELIVERY },
    emits: ({ payload: { document, edition, marks, amount } }) =>
      marks.map((mark) => ['app:row', { document, edition, marks: [mark], amount, large: 1e20 }, { key: mark }]),
  },
  post: { options: { on: 'app:row', rateLimit: { max: 4, perMs: 200 } } },
  wait: {
    options: { on: DELIVERY },
    emits: ({ payload: { document, marks, account } }) =>
      marks.map((mark, index) => [
        'app:reminder',
        { marks: [mark], account, document },
        { key: mark, delayMs: index === 0 ? SHORT_DELAY_MS : LONG_DELAY_MS },
      ]),
  },
  remind: { options: { on: 'app:reminder' } },
  gather: { options: { on: 'inbox:group.*' }, readsParts: true, emits: summarise },
  alert: { options: { on: 'inbox:job.dead' }, emits: ({ payload }) => [['app:page', { about: payload.eventId }]] },
  page: { options: { on: 'app:page' } },
  triage: {
    options: { on: 'inbox:delivery.held' },
    // The key is fixed and the payload is not, so every emit but the first is a conflict.
    emits: ({ payload }) => [['app:ticket', { about: payload.heldId }, { key: 'ticket' }]],
  },
  debounce: { options: { on: DELIVERY }, timerCall: timerCallOf('debounce') },
  snooze: { options: { on: DELIVERY }, writes: false, timerCall: timerCallOf('snooze') },
  ring: { options: { on: TIMER } },
  clock: { options: { cron: '* * * * * *' }, everyMs: 1_000, ignoresSignal: true },
  chime: { options: { cron: '*/2 * * * * *', timeZone: 'Asia/Kolkata' }, everyMs: 2_000, writes: false },
  watch: { options: { on: 'inbox:*' }, writes: false },
  file: {
    options: { on: DELIVERY },
    emits({ payload: { document, account, marks } }) {
      const [, place] = DOCUMENTS[document].part;
      return [[PART, { document, marks, place }, { group: loanPart(account, place) }]];
    },
  },
  book: {
    options: { on: 'app:row' },
    writes: false,
    emits({ payload: { document, marks } }) {
      const { customers } = DOCUMENTS[document] ?? { customers: CUSTOMERS };
      const place = customers.indexOf(customerIn(marks[0]));
      const group = {
        kind: 'run',
        id: document ?? 'app',
        part: place,
        of: customers.length,
        timeoutMs: SHORT_DELAY_MS,
      };
      return [[PART, { document, marks, place }, { group }]];
    },
  },
  close: { options: { on: ['app:loan.*', 'app:run.*'] }, readsParts: true, emits: summarise },
  share: { options: { on: [DELIVERY, TASK], partition: { key: byAccount, concurrency: 2 } }, ignoresSignal: true },
  meter: {
    options: { on: [DELIVERY, TASK], partition: { key: byAccount, rateLimit: { max: 3, perMs: 600 } } },
    writes: false,
  },
};

/** Handlers that make sense only together. A run has a few of these. */
export const FLOWS = [
  ['plain', 'quick'],
  ['serial'],
  ['serial', 'orm'],
  ['batch'],
  ['charge'],
  ['approve', 'pay'],
  ['split', 'post'],
  ['wait', 'remind'],
  ['gather'],
  ['plain', 'alert', 'page'],
  ['triage'],
  ['debounce', 'snooze', 'ring'],
  ['clock', 'chime', 'watch'],
  ['file', 'close'],
  ['split', 'book', 'close'],
  ['share'],
  ['meter'],
];

/** Nobody subscribes to ticks. Each tick is made for one handler. */
export const subscribes = (role, type) =>
  type !== TICK &&
  [HANDLERS[role].options.on ?? []]
    .flat()
    .some((on) => (on.endsWith('*') ? type.startsWith(on.slice(0, -1)) : on === type));

export const hasCron = (role) => 'cron' in HANDLERS[role].options;

/** `plain-2` is the name that `plain` has after one rename. */
export const roleOf = (name) => name.split('-')[0];
