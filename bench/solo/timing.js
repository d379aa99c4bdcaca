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

const sendAndTime = async (server, url, load, seconds) =>
  (await measureLoad(US, [server], url, [load], { connections: 64, seconds })).rate;

export const rateOf = (server, url, seconds) => sendAndTime(server, url, prepare('small', { seconds }), seconds);

/** Takes what `signBoth` gives. */
export async function rateAfterWarmUp(server, url, [warmUp, load], seconds) {
  await sendAndTime(server, url, warmUp, WARM_UP_SECONDS);
  return sendAndTime(server, url, load, seconds);
}

export const signBoth = (seconds) => [WARM_UP_SECONDS, seconds].map((length) => prepare('small', { seconds: length }));

export const warmRate = (server, url, { seconds }) => rateAfterWarmUp(server, url, signBoth(seconds), seconds);

export const shareOf = (rate, usual) => `${whole(rate)}/s, ${whole((100 * rate) / usual)}% of ${whole(usual)}/s`;
