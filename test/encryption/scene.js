// A database with a marker in every place that can quote a payload.
import { createHash, createHmac, randomBytes } from 'node:crypto';
import { github, PermanentError } from 'webhook-inbox';
import { encryptStoredRows } from '../../src/maintenance/encrypt.ts';
import { startInbox } from '../support/inbox.js';
import { KEYS, portalBody, TOKEN, talonicBody } from '../support/sender.js';
import { connect } from '../support/storage.js';
import { eventually } from '../support/wait.js';

export const MARKER = 'ssn078051120';
export const newKey = () => randomBytes(32).toString('base64');
export const sha256 = (text) => createHash('sha256').update(text).digest('hex');

/** Resolves to a client in an open transaction. Each write of `encrypt` waits until that transaction ends. */
export async function holdOperatorsLock(databaseUrl) {
  const client = await connect(databaseUrl);
  await client.query(`begin; select pg_advisory_xact_lock(hashtextextended('webhook_inbox.repair', 0))`);
  return client;
}

const result = (delivery_id, more) =>
  talonicBody('run.completed', { run_id: 'r1', records: [], note: MARKER, ...more }, { delivery_id });

export const BODIES = {
  small: portalBody({ eventId: 'small', note: MARKER, metadata: { fileName: `Tax/Müller ${MARKER}.pdf` } }),
  large: portalBody({ eventId: 'large', _id: 'big', rows: Array(2_000).fill(MARKER) }),
  dies: portalBody({ eventId: 'dies', _id: 'dies', note: MARKER }),
  conflict: portalBody({ eventId: 'small', note: `other ${MARKER}` }),
  invalid: `{"note": "${MARKER}`,
  result: result('first'),
  member: JSON.stringify({ action: 'removed', note: MARKER }),
};

const handlers = {
  work: {
    on: 'portal:*',
    handle({ payload, dedupeKey }, { emit, schedule, log }) {
      log.info({ note: payload.note }, 'working');
      if (dedupeKey === 'dies') throw new PermanentError(`Bad number ${payload.note}`);
      if (dedupeKey !== 'small') return;
      emit('app:saved', { note: payload.note }, { key: 1, refs: [`ref-${payload.note}`] });
      schedule('app:chase', { note: payload.note }, { key: 1, delayMs: 3_600_000 });
    },
  },
};

/** An inbox with these keys, and with ways to send each kind of delivery that has a dedupe rule of its own. */
export async function startScene(options = {}) {
  const inbox = await startInbox({
    handlers,
    sources: { github: github() },
    keys: { ...KEYS, github: 'secret' },
    encryptionKey: undefined,
    ...options,
  });
  const status = async (...request) => {
    const answer = await inbox.post(...request);
    return answer.body.status ?? answer.status;
  };
  return Object.assign(inbox, {
    portal: (body) => status('portal', body),
    result: (deliveryId, more) => status('talonic', result(deliveryId, more)),
    github: (delivery, body = BODIES.member) =>
      status('github', body, {
        'x-hub-signature-256': `sha256=${createHmac('sha256', 'secret').update(body).digest('hex')}`,
        'x-github-event': 'member',
        'x-github-delivery': `${delivery}-${MARKER}`,
      }),
    async encrypt() {
      const unreadable = [];
      const reports = { onProgress() {}, onWait() {}, onUnreadable: (reason) => unreadable.push(reason) };
      return { counts: Object.fromEntries(await encryptStoredRows(inbox.database.handlers, reports)), unreadable };
    },
    idOf: async (key) => (await inbox.sql('select id from webhook_inbox.events where dedupe_key = $1', [key]))[0].id,
  });
}

export async function plant(inbox) {
  for (const name of ['small', 'large', 'dies', 'conflict', 'invalid']) {
    await inbox.portal(BODIES[name]);
    // So the events always get their ids in one order.
    await inbox.settled();
  }
  await inbox.result('first');
  await inbox.github('a');
  await inbox.github('broken', BODIES.invalid);
  await inbox.post('portal', BODIES.small, { 'x-signature': '0'.repeat(64) });
  await eventually(async () => (await inbox.sql('select from webhook_inbox.unverified')).length === 1);
}

/** The tables that hold one of these texts: as text, as bytes or as hex. */
export async function tablesWith(inbox, texts) {
  const forms = texts.flatMap((text) => [text, Buffer.from(text).toString('hex')]);
  const tables = await inbox.sql(`select tablename from pg_tables where schemaname = 'webhook_inbox' order by 1`);
  const found = [];
  for (const { tablename } of tables) {
    const rows = await inbox.sql(`select t::text as row from webhook_inbox.${tablename} t`);
    if (rows.some(({ row }) => forms.some((form) => row.replaceAll('-', '').includes(form)))) found.push(tablename);
  }
  return found;
}

/** What an operator gets from each way to read. */
export async function readEverything(inbox) {
  const get = async (path) => (await inbox.api(path)).body;
  const text = async (path) =>
    (await fetch(`${inbox.adminUrl}/api${path}`, { headers: { authorization: `Bearer ${TOKEN}` } })).text();
  const events = await inbox.api.items('/events');
  const held = await inbox.api.items('/held');
  const dead = await inbox.api.items('/dead');
  const idsOf = async (path) => (await inbox.api.items(path)).map(({ id, eventId }) => id ?? eventId);
  return {
    events: await Promise.all(events.map(({ id }) => get(`/events/${id}`))),
    bodies: await Promise.all(events.map(({ id }) => text(`/events/${id}/body`))),
    held: await Promise.all(held.map(({ id }) => get(`/held/${id}`))),
    heldBodies: await Promise.all(held.map(({ id }) => text(`/held/${id}/body`))),
    dead: dead.map(({ messageHash: _differsByForm, ...group }) => group),
    byHash: await idsOf(`/jobs?messageHash=${dead[0].messageHash}`),
    deadByHash: await idsOf(`/jobs?state=dead&messageHash=${dead[0].messageHash}`),
    byMessage: await idsOf('/jobs?message=BAD number'),
    deadByMessage: (await inbox.api.items(`/dead?message=${MARKER}`)).length,
    byOtherMessage: [...(await idsOf('/jobs?message=unknown')), ...(await inbox.api.items('/dead?message=unknown'))],
    byBody: await idsOf(`/events?containing=${MARKER}`),
    byFileName: await idsOf(`/find?text=muller ${MARKER}.pdf`),
    found: (await get(`/find?text=ref-${MARKER}`)).items,
    exported: await text('/export?since=1h'),
  };
}
