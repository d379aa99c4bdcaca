// The user's program. It has handlers of every kind, and the steps decide how each call ends.

const DELIVERY = 'portal:extraction';
export const SHORT_DELAY_MS = 700;
export const LONG_DELAY_MS = 3_600_000;
/** The type of the events that are emitted in a transaction that rolls back. */
export const ROLLED_BACK = 'app:rolled-back';

/**
 * By role. A handler keeps its role when it is renamed. `options` go to the inbox as they are.
 * `emits(event, marks)` returns the arguments of each `ctx.emit`. Every handler writes one row of `effects` for each
 * event, unless `writes` is false: the inbox commits jobs that do not write by another path.
 */
export const HANDLERS = {
  plain: { options: { on: DELIVERY } },
  quick: { options: { on: DELIVERY }, writes: false },
  serial: { options: { on: DELIVERY, serialKey: ({ payload }) => payload.account }, ignoresSignal: true },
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
  gather: {
    options: { on: 'inbox:group.*' },
    readsParts: true,
    emits: (_event, marks) => [['app:summary', { marks }]],
  },
  alert: { options: { on: 'inbox:job.dead' }, emits: ({ payload }) => [['app:page', { about: payload.eventId }]] },
  page: { options: { on: 'app:page' } },
  triage: {
    options: { on: 'inbox:delivery.held' },
    // The key is fixed and the payload is not, so every emit but the first is a conflict.
    emits: ({ payload }) => [['app:ticket', { about: payload.heldId }, { key: 'ticket' }]],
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
];

export const subscribes = (role, type) =>
  [HANDLERS[role].options.on].flat().some((on) => (on.endsWith('*') ? type.startsWith(on.slice(0, -1)) : on === type));

/** `plain-2` is the name that `plain` has after one rename. */
export const roleOf = (name) => name.split('-')[0];
