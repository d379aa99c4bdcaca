import { CREATE_TABLE, INSERT, WORK, work } from './work.js';

export function benchHandler(name) {
  const handler = { on: '*', handle: (event) => work(name, event.payload) };
  if (WORK === 'serial') handler.serialKey = (event) => event.payload.metadata.customer;
  if (WORK !== 'insert') return handler;
  return {
    on: '*',
    setup: ({ db }) => db.query(CREATE_TABLE),
    async handle({ payload }, { db }) {
      await db.query(INSERT, [payload.eventId, payload.status]);
      work(name, payload);
    },
  };
}
