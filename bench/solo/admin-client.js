import { adminApi, TOKEN } from '../../test/support/sender.js';
import { medianOf, timed } from './timing.js';

/** Signs in, and resolves to each path's median time to load, slowest first. */
export async function timePaths({ adminUrl }, paths, times = 5) {
  const signIn = await fetch(`${adminUrl}/sign-in`, {
    method: 'POST',
    body: new URLSearchParams({ token: TOKEN }),
    redirect: 'manual',
  });
  const cookies = signIn.headers.getSetCookie().map((cookie) => cookie.split(';')[0]);
  const headers = { cookie: cookies.join('; '), authorization: `Bearer ${TOKEN}` };
  const results = [];
  for (const path of paths) {
    const load = async () => {
      const response = await fetch(adminUrl + path, { headers });
      const text = await response.text();
      if (!response.ok || response.url.includes('/sign-in'))
        throw new Error(`${path} answered ${response.status}: ${text}`);
    };
    results.push({ path, ms: await medianOf(times, () => timed(load)) });
  }
  return results.sort((a, b) => b.ms - a.ms);
}

/** Resolves to the answer's body. With `fields`, the request is a POST. */
export async function ask({ adminUrl }, path, fields) {
  const { status, body } = await adminApi(adminUrl)(path, fields);
  if (status >= 300) throw new Error(`${path} answered ${status}: ${body.error.message}`);
  return body;
}

/** Runs an action to its end, and resolves to its count. */
export async function runSteps(server, path, filter) {
  let count = 0;
  let cursor;
  do {
    const step = await ask(server, path, { ...filter, cursor });
    count += step.count;
    cursor = step.nextCursor;
  } while (cursor);
  return count;
}

/** The preview of an erasure. No body has the text, so every body is read. */
export const searchAllBodies = (server) => runSteps(server, '/erase', { containing: 'no such text', dryRun: true });
