import type { Source } from '../define.js';
import { box, extend, github, paddle, sendgrid, shopify, slack, standardWebhooks, stripe, twilio } from './index.js';

/** What `init` needs to add a preset to a project. */
export interface PresetEntry {
  /** The name of the preset's export, and of its module in `sources/`. */
  name: string;
  secretEnv: string;
  keyHelp: string;
  needsPublicUrl: boolean;
  /** A type that `send` has a sample of. */
  sampleType: string;
  fileText: string;
}

function entry(name: string, source: Source, event: string, options = ''): PresetEntry {
  return {
    name,
    secretEnv: source.secretEnv,
    keyHelp: source.keyHelp ?? '',
    needsPublicUrl: Boolean(source.signature.signsUrl),
    sampleType: `${name}:${event}`,
    fileText: `import { ${name} } from 'webhook-inbox';\n\nexport default ${name}(${options});\n`,
  };
}

const secretEnv = 'STANDARD_WEBHOOKS_SECRET';

export const PRESETS: PresetEntry[] = [
  entry('standardWebhooks', standardWebhooks({ secretEnv }), 'event', `{ secretEnv: '${secretEnv}' }`),
  entry('stripe', stripe(), 'invoice.paid'),
  entry('github', github(), 'push'),
  entry('shopify', shopify(), 'orders/create'),
  entry('slack', slack(), 'app_mention'),
  entry('twilio', twilio(), 'callback'),
  entry('sendgrid', sendgrid(), 'batch'),
  entry('paddle', paddle(), 'transaction.completed'),
  entry('box', box(), 'FILE.UPLOADED'),
  entry('extend', extend(), 'extract_run.processed'),
];
