// Which of Talonic's extractions become events. test/admin/catch-up.test.ts covers paging, races and the command.
import { expect, test } from 'vitest';
import { talonic } from 'webhook-inbox';
import { recorder, startInbox } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';
import { API_KEY, extraction, failure, startTalonicApi } from '../support/talonic-api.js';

const THREE = { extractions: [1, 2, 3].map((n) => extraction(n)), connections: { doc_1: 'drive', doc_2: 'mail' } };

const hook = (source_connection_id, fields) => ({
  url: 'https://hooks.example.com/webhooks/talonic',
  events: ['extraction.complete'],
  is_active: true,
  source_connection_id,
  ...fields,
});

async function start(account, options) {
  const mock = await startTalonicApi(account);
  const handler = recorder('talonic:*');
  const sources = { talonic: talonic({ api: { apiKey: API_KEY, baseUrl: mock.url }, ...options }) };
  const inbox = await startInbox({ sources, handlers: { handler } });
  const catchUp = async (more) =>
    (await inbox.api('/catch-up', { source: 'talonic', since: extraction(0).created_at, ...more })).body;
  async function documents() {
    await inbox.settled();
    return handler.events.map(({ payload }) => payload.data.document_id).sort();
  }
  return { mock, inbox, catchUp, documents };
}

test('an item without a document id is looked up, or else held, and the rest of its page is caught up', async () => {
  const { inbox, catchUp, documents } = await start({
    extractions: [
      extraction(1, { inList: { confidence_overall: 'high' } }),
      extraction(2, { inList: { document_id: null } }),
      extraction(3, { document: {} }),
    ],
  });

  expect(await catchUp()).toMatchObject({ checked: 3, count: 2, held: 1, interrupted: null });
  expect(await documents()).toEqual(['doc_1', 'doc_2']);
  expect(await inbox.api.items('/held')).toMatchObject([{ issues: [{ path: 'data.document_id' }] }]);
});

test('only the source connections that Talonic sends here are caught up, and what came is not looked up', async () => {
  const { mock, inbox, catchUp, documents } = await start({
    extractions: [...THREE.extractions, extraction(4)],
    connections: THREE.connections,
    webhooks: [hook('drive')],
  });
  await inbox.post('talonic', talonicBody('extraction.complete', { document_id: 'doc_4', extraction_id: 'ext_4' }));

  expect(await catchUp()).toMatchObject({ checked: 4, count: 1, skipped: 2 });
  expect(await documents()).toEqual(['doc_1', 'doc_4']);
  expect(mock.requests.map(({ path }) => path)).not.toContain('/v1/documents/doc_4');
});

test("the scope is that of this inbox's configurations, and an unclear scope is refused", async () => {
  const { mock, catchUp } = await start(THREE);
  const countWith = async (...webhooks) => {
    mock.webhooks = webhooks;
    const { count, error } = await catchUp({ dryRun: true });
    return count ?? error.message;
  };

  expect({
    none: await countWith(),
    twoScoped: await countWith(hook('drive'), hook('mail')),
    oneUnscoped: await countWith(hook('drive'), hook(null)),
    anotherSystem: await countWith(hook('drive'), hook(null, { url: 'https://erp.example.com/talonic' })),
    otherEvents: await countWith(hook('drive'), hook(null, { events: ['run.completed'] })),
    onePaused: await countWith(hook('drive'), hook(null, { is_active: false })),
    allPaused: await countWith(hook('drive', { is_active: false })),
    twoInboxes: await countWith(hook('drive'), hook('mail', { url: 'https://test.example.com/webhooks/talonic' })),
  }).toEqual({
    none: 3,
    twoScoped: 2,
    oneUnscoped: 3,
    anotherSystem: 1,
    otherEvents: 1,
    onePaused: 1,
    allPaused: 1,
    twoInboxes: expect.stringMatching(/hooks.example.com and test.example.com.*sourceConnectionIds/),
  });
  mock.answers.push(undefined, failure(403, 'INSUFFICIENT_SCOPE'));
  expect(await countWith()).toMatch(/Cannot read Talonic's webhook configurations.*sourceConnectionIds/);
});

test('sourceConnectionIds takes the place of the configurations, and a page that fails is read again', async () => {
  const { mock, catchUp, documents } = await start(
    { ...THREE, webhooks: [hook('drive')], callsLeft: 2 },
    { sourceConnectionIds: ['mail'] },
  );

  expect(await catchUp()).toMatchObject({ checked: 0, count: 0, nextCursor: null, interrupted: { retryable: true } });
  mock.callsLeft = Infinity;
  expect(await catchUp()).toMatchObject({ checked: 3, count: 1, skipped: 2 });
  expect(await documents()).toEqual(['doc_2']);
  expect(() => talonic({ sourceConnectionIds: 'mail' })).toThrow('must be a list');
});
