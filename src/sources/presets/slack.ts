import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { SLACK_EVENTS } from './event-names.js';
import { definePreset, named, sha256, textKey } from './preset.js';
import { v0Scheme } from './schemes.js';

const SIGNATURE = 'x-slack-signature';
const INTERACTIONS = 'block_actions message_action shortcut view_closed view_submission';
// Slack's certificate check is `ssl_check=1` and a token. No command or event is this short.
const MAX_SSL_CHECK_BYTES = 64;

const text = z.string().optional();
const inner = z.looseObject({ type: z.string() });
const envelope = z.looseObject({ type: text, event: inner.optional(), event_id: text, trigger_id: text });

const events = {
  ...named(SLACK_EVENTS, envelope.extend({ event: inner, event_id: z.string() })),
  ...named(INTERACTIONS, envelope),
  // This is the only event that is not wrapped in an `event` field.
  app_rate_limited: envelope,
  command: envelope.extend({ command: z.string(), text, response_url: text, user_id: text, channel_id: text }),
};

type SlackFile = { id?: unknown; name?: unknown } | undefined;

function sample(name: string): object {
  const common = { synthetic: true, team_id: 'T0000000000' };
  const [id, user] = [randomUUID(), 'U0000000000'];
  if (name === 'command') return { ...common, command: '/example', text: 'hello', user_id: user, trigger_id: id };
  if (INTERACTIONS.split(' ').includes(name)) return { ...common, type: name, user: { id: user }, trigger_id: id };
  return { ...common, type: 'event_callback', event_id: `Ev${id}`, event: { type: name, user } };
}

/**
 * The source for Slack's events, slash commands and interactions. It answers Slack's URL verification. Its other
 * answers are empty, so reply to a user through `response_url`.
 *
 * - Signing key: the app's signing secret, in `SLACK_SIGNING_SECRET`.
 * - Event name: `event.type`, as in `slack:app_mention`. A slash command is `slack:command`, and an interaction has its
 * `type`.
 * - Dedupe key: `event_id`, or else `trigger_id`.
 *
 * @example
 * // sources/slack.ts, which receives at /webhooks/slack
 * export default slack();
 */
export const slack = definePreset({
  secretEnv: 'SLACK_SIGNING_SECRET',
  keyHelp: "Copy the signing secret from the app's Basic Information page at api.slack.com/apps.",
  signature: {
    ...v0Scheme(SIGNATURE, 'x-slack-request-timestamp', 'v0='),
    key: textKey('the signing secret, not a token that starts with "xox" or "xapp"', /^(?!xox|xapp-)/),
  },
  forms: true,
  envelope,
  events,
  typeOf: ({ event, command, type }) => event?.type ?? (command === undefined ? type : 'command'),
  dedupeKey: ({ event_id, trigger_id }, { rawBody }) => event_id || trigger_id || sha256(rawBody),
  // The fields around `event` name one of the installations that can see the event. A retry may name another.
  contentOf: ({ event }) => event,
  refs: ({ event }) =>
    [{ id: event?.file_id }, event?.file, event?.files]
      .flat()
      .map((file) => [(file as SlackFile)?.id, (file as SlackFile)?.name]),
  handshake(payload) {
    const { type, challenge, ssl_check } = payload as Record<string, unknown>;
    if (type === 'url_verification') return { body: String(challenge) };
    return ssl_check === '1' ? {} : undefined;
  },
  // Slack checks the certificate of a command's URL with a form that it does not sign.
  urlCheck: ({ headers }) =>
    !headers[SIGNATURE] &&
    headers['content-type']?.startsWith('application/x-www-form-urlencoded') &&
    Number(headers['content-length']) <= MAX_SSL_CHECK_BYTES
      ? {}
      : undefined,
  // Slack shows the answer's body to whoever typed a command.
  answer: {},
  sample,
  sampleBody(payload) {
    if (payload.command !== undefined) return String(new URLSearchParams(payload as Record<string, string>));
    return payload.event ? undefined : String(new URLSearchParams({ payload: JSON.stringify(payload) }));
  },
});
