import type { BatchHandler, HandlerOptions } from '../../handlers/define.js';
import { isRetryLater, RetryLater } from '../../handlers/errors.js';
import { within } from '../../runtime/async.js';
import { tidy } from '../../runtime/pasted-text.js';
import { UserError } from '../../runtime/user-error.js';
import type { InboxEvent, TypePattern } from '../../sources/event-types.js';
import { describeError } from '../../telemetry/describe-error.js';
import { type BatchRecipe, httpUrlOf, politeWaitMs, recipe, withCode } from '../recipe.js';
import { type Alert, alertFor, PROBLEM_TYPES } from './message.js';
import { postAlert } from './post.js';

export type { Alert };

/** The options of {@link notify}. It also takes a handler's fields, such as `rateLimit`. */
export interface NotifyOptions extends HandlerOptions {
  /** The URL of a chat's incoming webhook. It is a secret, so take it from the environment. Give `url` or `send`. */
  url?: string | undefined;
  /** Sends an alert in your own way, such as by e-mail. If it throws, the alert is sent again a minute later. */
  send?(alert: Alert, context: { signal: AbortSignal }): unknown;
  /**
   * Where people open the dashboard, such as `https://inbox.example.com/admin`. Alerts then link to it.
   * @default undefined, so an alert names a command instead
   */
  dashboardUrl?: string | undefined;
  /**
   * The event types to report. For a type that is not one of the inbox's problems, an alert has only the type and a count.
   * @default every `inbox:` type that is a problem
   */
  on?: TypePattern | readonly TypePattern[];
}

const TIMEOUT_MS = 30_000;
// The inbox's largest batch, so that a flood of problems makes few alerts.
const BATCH_SIZE = 10_000;

type Send = NonNullable<NotifyOptions['send']>;

function senderOf({ url, send }: NotifyOptions): Send {
  if (send !== undefined) {
    if (tidy(url))
      throw new UserError('notify takes "url" or "send", but not both. For two channels, make two handlers.');
    if (typeof send !== 'function') throw new UserError('The send of notify must be a function.');
    return send;
  }
  if (!tidy(url)) {
    throw new UserError(
      'notify needs "url", the URL of a chat\'s incoming webhook, or a function "send". ' +
        'If the URL comes from an environment variable, set that.',
    );
  }
  const target = httpUrlOf('notify', 'url', url);
  return ({ text }, { signal }) => postAlert(target, text, signal);
}

function check(options: NotifyOptions) {
  const dashboard = tidy(options.dashboardUrl) && httpUrlOf('notify', 'dashboardUrl', options.dashboardUrl);
  return {
    send: senderOf(options),
    dashboardUrl: dashboard ? dashboard.origin + dashboard.pathname.replace(/\/+$/, '') : undefined,
  };
}

/** Gives up shortly before the handler's own timeout, which would count as a failed attempt. */
async function sendInTime(send: Send, alert: Alert, timeoutMs: number, stopping: AbortSignal): Promise<void> {
  const late = new AbortController();
  const sending = (async () => send(alert, { signal: AbortSignal.any([stopping, late.signal]) }))();
  if (await within(timeoutMs * 0.8, sending)) return;
  late.abort();
  throw withCode(new Error('Sending took too long.'), 'ETIMEDOUT');
}

/**
 * A failed attempt would split the batch into one alert for each event, and would itself be a problem to report. A pause
 * does neither, and `status` shows it.
 */
function pauseAfter(thrown: unknown): RetryLater {
  const { code, message } = describeError(thrown);
  const delayMs = politeWaitMs(isRetryLater(thrown) ? thrown.delayMs : undefined);
  return withCode(new RetryLater({ delayMs, pauseHandler: true, message: `An alert was not sent. ${message}` }), code);
}

/**
 * A handler that tells people of the inbox's problems, such as a failing handler or a held delivery. The first problem goes
 * out at once, and then at most one summary a minute. An alert holds no payload and no error message.
 *
 * @example
 * // handlers/alert.ts
 * export default notify({ url: process.env.CHAT_URL });
 */
export function notify(settings: NotifyOptions = {}): BatchRecipe<NotifyOptions> {
  return recipe(
    { name: 'notify', takes: ['url', 'send', 'dashboardUrl', 'on'] },
    settings,
    check,
    ({ url, send, dashboardUrl, on = PROBLEM_TYPES, timeoutMs = TIMEOUT_MS, ...options }, checked): BatchHandler => ({
      rateLimit: { max: 1, perMs: 60_000 },
      concurrency: 1,
      ...options,
      on,
      timeoutMs,
      batchSize: BATCH_SIZE,
      async handleBatch(events, { handler, log, signal }) {
        // After a week of pauses, this handler's own attempts fail. An alert about that would fail too, and make another.
        const isOwn = ({ source, payload }: InboxEvent) =>
          source === 'inbox' && [handler, options.name].includes((payload as { handler?: string }).handler ?? '');
        const news = events.filter((event) => !isOwn(event));
        if (news.length === 0) return;
        const { send, dashboardUrl } = checked();
        await sendInTime(send, alertFor(news, dashboardUrl), timeoutMs, signal).catch((thrown) => {
          log.warn({ code: describeError(thrown).code }, 'an alert was not sent');
          throw pauseAfter(thrown);
        });
      },
    }),
  );
}
