// Fetches all that one token can get. It imports nothing, so that the model test can run it outside Vitest.

/** Signs in to the dashboard. `request` sends the token to the API, and the session to every other path. */
export async function visitorWith(adminUrl, token) {
  const form = (fields) => ({ method: 'POST', body: new URLSearchParams(fields), redirect: 'manual' });
  const signedIn = await fetch(`${adminUrl}/sign-in`, form({ token }));
  const cookie = signedIn.headers.getSetCookie()[0]?.split(';')[0] ?? '';
  async function request(path, init = {}) {
    const headers = path.startsWith('/api/') ? { authorization: `Bearer ${token}` } : { cookie };
    const response = await fetch(adminUrl + path, { redirect: 'manual', headers, ...init });
    return { path, status: response.status, headers: [...response.headers].join('\n'), text: await response.text() };
  }
  return {
    cookie,
    request,
    json: async (path) => JSON.parse((await request(`/api${path}`)).text),
    /** Posts as the API's clients or the dashboard's forms do. */
    post: (path, fields) =>
      request(path, path.startsWith('/api/') ? { method: 'POST', body: JSON.stringify(fields) } : form(fields)),
  };
}

const LISTS = { events: 'id', held: 'id', groups: 'key', audit: 'id' };

/**
 * Gets every listing, and every route and page about each row, from the API and from the dashboard. The routes come from
 * the OpenAPI description, so a new route is fetched too. `maxRows` limits the rows of each list that are opened.
 *
 * Returns `{ path, status, headers, text }` for each answer, refusals included.
 */
export async function fetchEverything(adminUrl, token, { maxRows = 200 } = {}) {
  const { request, json } = await visitorWith(adminUrl, token);
  const templates = Object.entries((await json('/openapi.json')).paths).flatMap(([path, { get }]) => (get ? path : []));
  templates.push('/events/{id}/text', '/held/{id}/text', '/audit/{id}', '/');
  const paths = [...templates.filter((path) => !path.includes('{')), '/held?state=dismissed', '/audit?action=read'];
  for (const [list, field] of Object.entries(LISTS)) {
    for (const { [field]: id } of (await json(`/${list}?limit=${Math.min(maxRows, 1_000)}`)).items) {
      const own = templates.filter((path) => path.startsWith(`/${list}/{`));
      paths.push(...own.map((path) => path.replace(/\{\w+\}/, id)));
      if (list !== 'audit') paths.push(`/find?text=${id}`);
    }
  }
  const answers = [await request('/metrics')];
  for (const path of paths) {
    answers.push(await request(path));
    for (let next = `/api${path}`; next; ) {
      answers.push(await request(next));
      const cursor = /"nextCursor":"(.+?)"/.exec(answers.at(-1).text)?.[1];
      next = cursor && `/api${path}${path.includes('?') ? '&' : '?'}cursor=${encodeURIComponent(cursor)}`;
    }
  }
  return answers;
}

/** Base64 spells a text in three ways, by its offset. The first and last characters also depend on its neighbours. */
const base64Forms = (bytes) =>
  [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString('base64')
      .slice(offset && offset + 1)
      .replace(/.=+$/, ''),
  );

/** The answers that have `marker`: as text in any letter case, as hex, as base64 or as a Buffer's JSON. */
export function answersHolding(answers, marker) {
  const bytes = Buffer.from(marker);
  const forms = [marker, bytes.toString('hex'), bytes.join(), ...base64Forms(bytes)].map((form) => form.toLowerCase());
  return answers.filter(({ headers, text }) => {
    // A page's difference puts tags inside a value.
    const all = `${headers}\n${text}\n${text.replace(/<[^>]*>/g, '')}`.toLowerCase();
    return forms.some((form) => all.includes(form));
  });
}
