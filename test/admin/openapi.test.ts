import { expect, test } from 'vitest';
import { PermanentError, talonic, z } from 'webhook-inbox';
import { startInbox } from '../support/inbox.js';
import { TOKEN } from '../support/sender.js';
import { API_KEY, extraction, startTalonicApi } from '../support/talonic-api.js';

/** A validator for a schema of the description. It also refuses fields that the schema does not name. */
function validatorOf(description, schema) {
  const text = JSON.stringify({ ...schema, $defs: description.components.schemas });
  const closed = (_name, value) => (value?.properties ? { ...value, additionalProperties: false } : value);
  return z.fromJSONSchema(JSON.parse(text.replaceAll('#/components/schemas/', '#/$defs/'), closed));
}

test('the OpenAPI description has every route, and real requests and answers match it', { tags: 'slow' }, async () => {
  const sender = await startTalonicApi({ extractions: [extraction(1)] });
  const fail = { on: 'portal:*', handle: () => Promise.reject(new PermanentError('no')) };
  const before = await startInbox({ handlers: { fail, gone: { on: 'app:*', handle() {} } } });
  await before.stop();
  const inbox = await startInbox({
    storage: before.storage,
    handlers: { fail },
    sources: { talonic: talonic({ api: { apiKey: API_KEY, baseUrl: sender.url } }) },
  });
  const part = { eventId: 'a', extractionGroupId: 'zip', extractionGroupIndex: 0, extractionGroupTotal: 1 };
  for (const amount of [1, 2, 3]) await inbox.send({ ...part, amount });
  await inbox.post('portal', 'not JSON');
  const [{ eventId }] = await inbox.settled();
  const [, , held] = await inbox.api.items('/held');
  const [group] = await inbox.api.items('/groups');
  await inbox.api('/replay', {});
  await inbox.settled();
  const description = (await inbox.api('/openapi.json')).body;
  const inputs = {
    find: { text: 'doc' },
    getEvent: { id: eventId },
    listDescendants: { id: eventId },
    getEventBody: { id: eventId },
    getHeld: { id: held.id },
    getHeldBody: { id: held.id },
    getGroup: { key: group.key },
    listJobs: { state: 'dead', limit: 5 },
    replay: { dryRun: true },
    release: { kind: 'conflict' },
    erase: { id: eventId, reason: 'ticket 7' },
    releaseHeld: { id: held.id },
    pauseHandler: { name: 'fail' },
    resumeHandler: { name: 'fail' },
    forgetHandler: { name: 'gone' },
    catchUp: { source: 'talonic', since: '2025-01-01' },
    emit: { type: 'app:paid', key: 7, payload: {} },
    schedule: { type: 'app:chase', key: 7, payload: {}, delayMs: 60_000 },
    unschedule: { type: 'app:chase', key: 7 },
  };

  const called = [];
  for (const [template, methods] of Object.entries(description.paths)) {
    for (const [method, { operationId, parameters, requestBody, responses }] of Object.entries(methods)) {
      const fields = { ...inputs[operationId] };
      const url = new URL(inbox.adminUrl);
      let path = description.servers[0].url + template;
      for (const { name, schema, ...parameter } of parameters.filter((each) => each.required || each.name in fields)) {
        const value = validatorOf(description, schema).parse(fields[name]);
        if (parameter.in === 'path') path = path.replace(`{${name}}`, value);
        else url.searchParams.set(name, value);
        delete fields[name];
      }
      url.pathname = path;
      const sent =
        requestBody && validatorOf(description, requestBody.content['application/json'].schema).parse(fields);
      const headers = { authorization: `Bearer ${TOKEN}` };
      const response = await fetch(url, { method, headers, body: JSON.stringify(sent) });
      const answer = await response.text();

      const [[mediaType, { schema }]] = Object.entries(responses[200].content);
      expect(response.status, `${operationId}: ${answer}`).toBe(200);
      expect(response.headers.get('content-type'), operationId).toContain(mediaType);
      if (schema)
        expect(validatorOf(description, schema).safeParse(JSON.parse(answer)).error, operationId).toBeUndefined();
      called.push(operationId);
    }
  }
  expect(called).toEqual(expect.arrayContaining(Object.keys(inputs)));
  const failure = description.paths['/events'].get.responses.default.content['application/json'].schema;
  expect(validatorOf(description, failure).parse((await inbox.api('/events?state=gone')).body).error.field).toBe(
    'state',
  );
});
