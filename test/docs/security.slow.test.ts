// The table "What stays readable" of the security page, row by row.
import { expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { newKey, sha256, tablesWith } from '../encryption/scene.js';
import { startInbox } from '../support/inbox.js';
import { portalBody } from '../support/sender.js';
import { eventually } from '../support/wait.js';

const BODY = portalBody({
  eventId: 'markdedupe',
  note: 'markbody',
  metadata: { fileName: 'markfile.pdf' },
  extractionGroupId: 'markgroup',
  extractionGroupIndex: 0,
  extractionGroupTotal: 1,
});

const TEXTS = {
  body: 'markbody',
  emittedPayload: 'markemitted',
  message: 'markmessage',
  log: 'marklog',
  fileName: 'markfile',
  bodyHash: sha256(BODY),
  emitKey: 'markkey',
  dedupeKey: 'markdedupe',
  groupId: 'markgroup',
  partName: 'markpart',
  inboxPayload: '"groupId":"markgroup"',
  errorCode: 'markcode',
  reason: 'markreason',
};
const KEPT = ['dedupeKey', 'groupId', 'partName', 'errorCode', 'reason'];

const handlers = {
  emits: {
    on: 'portal:*',
    handle(_event, { emit }) {
      const group = { kind: 'loan', id: 'l1', part: TEXTS.partName, of: [TEXTS.partName] };
      emit('app:saved', { note: TEXTS.emittedPayload }, { key: TEXTS.emitKey, group });
    },
  },
  dies: {
    on: 'portal:*',
    handle(_event, { log }) {
      log.info(TEXTS.log);
      throw Object.assign(new PermanentError(TEXTS.message), { code: TEXTS.errorCode });
    },
  },
};

async function startFilled(encryptionKey) {
  const inbox = await startInbox({ handlers, encryptionKey });
  await inbox.post('portal', BODY);
  await inbox.settled();
  await inbox.api('/dismiss', { handler: 'dies', reason: TEXTS.reason });
  return inbox;
}

async function readableIn(inbox) {
  const readable = new Set();
  for (const [name, text] of Object.entries(TEXTS)) {
    if ((await tablesWith(inbox, [text])).length > 0) readable.add(name);
  }
  return readable;
}

test('with an encryption key, only what the page lists is readable', async () => {
  expect(await readableIn(await startFilled(newKey()))).toEqual(new Set([...KEPT, 'emitKey', 'inboxPayload']));
});

test('without a key everything is readable, and an erasure leaves only what the page lists', async () => {
  const inbox = await startFilled(undefined);
  expect(await readableIn(inbox)).toEqual(new Set(Object.keys(TEXTS)));

  await inbox.api('/erase', { containing: TEXTS.body });
  expect(await readableIn(inbox)).toEqual(new Set([...KEPT, 'bodyHash', 'inboxPayload']));
});

test('retention leaves only what the page lists', async () => {
  const before = await startFilled(undefined);
  await before.stop();
  const inbox = await startInbox({ storage: before.storage, handlers, encryptionKey: undefined, retentionDays: 1e-9 });
  await eventually(async () => (await inbox.api.items('/events')).every(({ erasedBy }) => erasedBy));

  expect(await readableIn(inbox)).toEqual(new Set([...KEPT, 'bodyHash']));
});
