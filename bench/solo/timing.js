import { prepare } from '../load.js';
import { measureLoad, quantile, withDatabase, withServer } from '../measure.js';
import { WARM_UP_SECONDS } from '../scenarios.js';

export const US = 'webhook-inbox';

export const whole = (value) => Math.round(value).toLocaleString('en-US');

export async function medianOf(count, measure) {
  const values = [];
  while (values.length < count) values.push(await measure());
  return quantile(values, 0.5);
}

export async function timed(action) {
  const startedAt = performance.now();
  await action();
  return performance.now() - startedAt;
}

export const withInbox = (postgres, use, work, env) =>
  withDatabase(postgres, (url) => withServer([US, url, work, env], (server) => use(server, url)));

export async function rateOf(server, url, seconds) {
  return (await measureLoad(US, [server], url, [prepare('small', { seconds })], { connections: 64, seconds })).rate;
}

export async function warmRate(server, url, { rounds, seconds }) {
  await rateOf(server, url, WARM_UP_SECONDS);
  return medianOf(rounds, () => rateOf(server, url, seconds));
}

export const shareOf = (rate, usual) => `${whole(rate)}/s, ${whole((100 * rate) / usual)}% of ${whole(usual)}/s`;
