import { CREATE_TABLE, columnsOf, INSERT, INSERT_MANY, rowsOf, WORK, work } from './work.js';

const setup = ({ db }) => db.query(CREATE_TABLE);
const light = (name) => ({ on: '*', handle: (event) => work(name, event.payload) });

const inserting = (door) => (name) => ({
  on: '*',
  setup,
  async handle({ payload }, context) {
    await context[door].query(INSERT, [payload.eventId, payload.status]);
    work(name, payload);
  },
});

const batching = (name, on = '*') => ({
  on,
  setup,
  async handleBatch(events, { db }) {
    const payloads = events.map(({ payload }) => payload);
    await db.query(INSERT_MANY, columnsOf(payloads));
    for (const payload of payloads) work(name, payload);
  },
});

const emitting = (name) => ({
  on: '*',
  handle({ payload }, { emit }) {
    for (const row of rowsOf(payload)) emit('app:row', row, { key: row.eventId });
    work(name, payload);
  },
});

const BY_WORK = {
  serial: (name) => ({ ...light(name), serialKey: (event) => event.payload.metadata.customer }),
  partition: (name) => ({
    ...light(name),
    partition: { key: (event) => event.payload.metadata.customer, concurrency: 2 },
  }),
  insert: inserting('db'),
  pool: inserting('pg'),
  batch: batching,
  fanout: (name) => (name === 'rows' ? batching(name, 'app:row') : emitting(name)),
  limited: (name) =>
    name === 'slow' ? { on: 'app:*', rateLimit: { max: 50, perMs: 1_000 }, handle() {} } : light(name),
};

export const benchHandler = (name) => (BY_WORK[WORK] ?? light)(name);
