import { TOKEN } from '../support/sender.js';

export const statusOf = async (inbox) => (await inbox.api('/status')).body;

/** The HTML of the Overview, for an operator who has signed in. */
export async function overviewOf({ adminUrl }) {
  const form = { method: 'POST', body: new URLSearchParams({ token: TOKEN }), redirect: 'manual' };
  const cookie = (await fetch(`${adminUrl}/sign-in`, form)).headers.getSetCookie()[0].split(';')[0];
  return (await fetch(adminUrl, { headers: { cookie } })).text();
}
