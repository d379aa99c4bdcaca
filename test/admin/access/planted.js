import { defineSource, hexSignature, PermanentError, z } from 'webhook-inbox';
import { startInbox } from '../../support/inbox.js';
import { KEYS, sign, TOKEN, talonicBody } from '../../support/sender.js';
import { eventually } from '../../support/wait.js';
import { visitorWith } from './everything.js';

export const TOKENS = { viewer: 'the-token-of-vera-who-views', reader: 'the-token-of-rita-who-reads', operator: TOKEN };
export const NAMED_TOKENS = { VIEWER_TOKEN_VERA: TOKENS.viewer, READER_TOKEN_RITA: TOKENS.reader };

/** An inbox with a token of each level. `as(level)` signs in with one. */
export async function startWithLevels(options) {
  const inbox = await startInbox({ adminTokens: NAMED_TOKENS, ...options });
  return { ...inbox, as: (level) => visitorWith(inbox.adminUrl, TOKENS[level]) };
}

export const MARKER = 'ssn078051120';

const PLACES = `body header query issuePath issueMessage original copy outcome message cause frame log retry emitted
  emittedCopy timer part row fromApi reason`.split(/\s+/);

/** A text of its own for each place that can quote a payload. Each begins with `MARKER`. */
export const PLANTED = Object.fromEntries(PLACES.map((place) => [place, `${MARKER}${place}x`]));

const lender = defineSource({
  secretEnv: 'LENDER_KEY',
  signature: { ...hexSignature('x-signature'), signsUrl: true },
  headers: ['x-applicant'],
  envelope: z.looseObject({ id: z.string() }).superRefine(({ wrong }, context) => {
    if (wrong) context.addIssue({ code: 'custom', path: [PLANTED.issuePath], message: PLANTED.issueMessage });
  }),
  events: {},
  typeOf: ({ type = 'return' }) => type,
  dedupeKey: ({ id }) => id,
  refs: ({ id }) => [[id]],
  outcomeOf: ({ outcome }) => outcome,
});

const handlers = {
  file: {
    on: 'lender:return',
    handle(_, { log }) {
      log.info({ applicant: PLANTED.log }, 'filing');
      const error = new PermanentError(PLANTED.message, { cause: new Error(PLANTED.cause) });
      error.stack += `\n    at ${PLANTED.frame} (node:planted:1:1)`;
      error.stack = error.stack.replace(/\n {4}at (?!ssn).*/g, '');
      throw error;
    },
  },
  wait: {
    on: 'lender:return',
    retryDelayMs: () => 3_600_000,
    handle: () => Promise.reject(new Error(PLANTED.retry)),
  },
  split: {
    on: 'talonic:run.completed',
    handle({ payload }, { emit, schedule }) {
      for (const row of payload.data.records)
        emit('app:row', { ...row, note: PLANTED.emitted }, { key: row.document_id });
      schedule('app:chase', { note: PLANTED.timer }, { key: 'loan-1', delayMs: 3_600_000 });
      emit('app:fee', { note: PLANTED.part }, { group: { kind: 'loan', id: 'loan-1', part: 0, of: 2 } });
    },
  },
  post: { on: ['app:row', 'app:chase'], handle: ({ payload }) => Promise.reject(new PermanentError(payload.data.ssn)) },
};

/** An inbox that has every text of `PLANTED` in its place, and `MARKER` in an unverified delivery. */
export async function startPlanted(options) {
  const inbox = await startWithLevels({
    ...options,
    handlers,
    sources: { lender },
    keys: { ...KEYS, lender: KEYS.portal },
    publicUrl: 'https://hooks.example.com',
  });
  function send(fields, key) {
    const body = JSON.stringify(fields);
    const headers = { 'x-signature': sign(body, key), 'x-applicant': PLANTED.header };
    return inbox.post(`lender?applicant=${PLANTED.query}`, body, headers);
  }
  await send({ id: 'return-1', ssn: PLANTED.body, outcome: PLANTED.outcome, income: PLANTED.original });
  await send({ id: 'return-1', ssn: PLANTED.body, outcome: PLANTED.outcome, income: PLANTED.copy });
  await send({ id: 'return-2', wrong: true });
  await send({ id: 'return-3', ssn: MARKER }, 'another key');
  const records = [1, 1, 2].map((customer, n) => ({
    document_id: `doc_${n}`,
    filename: `scan-${n}.pdf`,
    data: { ssn: PLANTED.row + customer },
  }));
  await inbox.post('talonic', talonicBody('run.completed', { run_id: 'run_1', status: 'completed', records }));
  for (const note of [PLANTED.fromApi, PLANTED.emittedCopy])
    await inbox.api('/emit', { type: 'app:note', key: 'note-1', payload: { note } });
  await eventually(async () => {
    const failed = (await inbox.api.items('/jobs')).filter(({ error, state }) => error && state !== 'running');
    return failed.length === 5 && (await inbox.sql('select from webhook_inbox.unverified')).length === 1;
  });
  await inbox.api('/release', { kind: 'invalid', reason: PLANTED.reason });
  await inbox.api('/handlers/wait/pause', { reason: PLANTED.reason });

  const [event] = await inbox.api.items('/events?source=lender');
  const [conflict] = await inbox.api.items('/held?source=lender&kind=conflict');
  const [invalid] = await inbox.api.items('/held?kind=invalid');
  await inbox.sql('delete from webhook_inbox.audit_reads');
  return { ...inbox, ids: { event: event.id, conflict: conflict.id, invalid: invalid.id } };
}
