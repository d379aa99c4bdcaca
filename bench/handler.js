import { CREATE_TABLE, columnsOf, INSERT, INSERT_MANY, nextOf, rowsOf, TUNED, WORK, work } from './work.js';

const setup = ({ db }) => db.query(CREATE_TABLE);
const light = (name) => ({ on: '*', handle: (event) => work(name, event.payload) });

const emitNext = ({ payload }, { emit }, options) =>
  emit('app:saved', nextOf(payload), { key: payload.eventId, ...options });

const inserting = (door, passOn) => (name) => ({
  on: '*',
  setup,
  async handle(event, context) {
    const { payload } = event;
    await context[door].query(INSERT, [payload.eventId, payload.status]);
    passOn?.(event, context);
    work(name, payload);
  },
});

const batching = (name, on = '*', passOn) => ({
  on,
  setup,
  async handleBatch(events, context) {
    const payloads = events.map(({ payload }) => payload);
    await context.db.query(INSERT_MANY, columnsOf(payloads));
    for (const event of events) {
      passOn?.(event, context, { from: event });
      work(name, event.payload);
    }
  },
});

const emitting = (name) => ({
  on: '*',
  handle({ payload }, { emit }) {
    for (const row of rowsOf(payload)) emit('app:row', row, { key: row.eventId });
    work(name, payload);
  },
});

function flowing(name) {
  if (name === 'next') return { ...light(name), on: 'app:saved' };
  return TUNED ? batching(name, '*', emitNext) : inserting('db', emitNext)(name);
}

const BY_WORK = {
  serial: (name) => ({ ...light(name), serialKey: (event) => event.payload.metadata.customer }),
  partition: (name) => ({
    ...light(name),
    partition: { key: (event) => event.payload.metadata.customer, concurrency: 2 },
  }),
  insert: inserting('db'),
  pool: inserting('pg'),
  batch: batching,
  flow: flowing,
  fanout: (name) => (name === 'rows' ? batching(name, 'app:row') : emitting(name)),
  limited: (name) =>
    name === 'slow'
      ? { on: ['app:timer', 'app:limited'], rateLimit: { max: 50, perMs: 1_000 }, handle() {} }
      : light(name),
};

export const benchHandler = (name) => (BY_WORK[WORK] ?? light)(name);
