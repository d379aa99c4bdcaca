import { createHmac, randomUUID } from 'node:crypto';

export const KEYS = { portal: 'whk_test_portal_key', talonic: 'whsec_test_talonic_key' };
export const TOKEN = 'test-admin-token-0123456789';
export const SECRETS = { WEBHOOK_PRIVATE_KEY: KEYS.portal, TALONIC_WEBHOOK_SECRET: KEYS.talonic, ADMIN_TOKEN: TOKEN };

export const sign = (body, key = KEYS.portal) => createHmac('sha256', key).update(body).digest('hex');

export const portalBody = (fields = {}) =>
  JSON.stringify({ _id: 'doc', eventId: randomUUID(), status: 'Processed', metadata: {}, ...fields });

export const talonicBody = (event, data = {}, fields = {}) =>
  JSON.stringify({ event, delivery_id: randomUUID(), timestamp: '2027-01-01T00:00:00Z', data, ...fields });

export const signatureFor = (source, body) =>
  source === 'talonic'
    ? { 'x-talonic-signature': `sha256=${sign(body, KEYS.talonic)}` }
    : { 'x-signature': sign(body) };

export async function call(url, init) {
  const response = await fetch(url, init);
  return { status: response.status, headers: response.headers, body: await response.json() };
}

export const post = (url, source, body, headers = signatureFor(source, body)) =>
  call(`${url}/webhooks/${source}`, { method: 'POST', body, headers });

export function adminApi(adminUrl) {
  const headers = { authorization: `Bearer ${TOKEN}` };
  const api = (path, body) =>
    call(`${adminUrl}/api${path}`, { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) });
  api.items = async (path) => (await api(path)).body.items;
  return api;
}
