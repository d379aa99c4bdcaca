import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ROOT } from '../support/child.js';
import { findProgram } from '../support/programs.js';
import { launchForTest } from '../support/project.js';
import { tempFolder } from '../support/storage.js';

const RULES = `${ROOT}docs/alert-rules.yml`;

// Values are in promtool's notation, one a minute, and alerts are read at minute 60. `0x50 5x10` is 0, then 5.
const STEADY = '0+1x60';
const lately = (count) => `0x54 ${count}x6`;
const deliveries = (outcome, values, source = 'portal') => ({
  [`deliveries_total{source="${source}",outcome="${outcome}"}`]: values,
});
const ofSource = (name, values) => ({ [`${name}{source="portal"}`]: values });
const ofHandler = (name, values) => ({ [`${name}{handler="pay"}`]: values });
const answers = (slow) => ({
  'answer_seconds_bucket{le="2.5"}': `0+${100 - slow}x60`,
  'answer_seconds_bucket{le="5"}': '0+100x60',
  'answer_seconds_bucket{le="+Inf"}': '0+100x60',
});

const HEALTHY = { 'up{instance="a"}': '1x60', 'database_up{instance="a"}': '1x60', ...deliveries('accepted', STEADY) };
const WRONG_KEY = { ...ofSource('unverified_deliveries', '3x60'), ...ofSource('source_refusing', '1x60') };
const expiringIn = (hours) => ofSource('unverified_expiry_timestamp_seconds', `${(1 + hours) * 3600}x60`);
const NONE_ACCEPTED = deliveries('accepted', '7x60');

/** What is going on, how its series differ from a healthy inbox's, and every alert that must then be firing. */
const CASES = [
  ['all is well', {}],
  [
    'the only process has been down for ten minutes',
    {
      'up{instance="a"}': '1x49 0x10',
      'database_up{instance="a"}': '1x49 stale',
      ...deliveries('accepted', '1x49 stale'),
    },
    'Down',
    'ReplicaDown',
  ],
  [
    'it is restarting',
    {
      'up{instance="a"}': '1x59 0',
      'database_up{instance="a"}': '1x59 stale',
      ...deliveries('accepted', '1x59 stale'),
    },
  ],
  ['only a worker is left', deliveries('accepted', '1x49 stale'), 'Down'],
  ['one of two is down', { 'up{instance="b"}': '1x9 0x50', 'database_up{instance="b"}': '1x9 stale' }, 'ReplicaDown'],
  ['another service is down', { 'up{instance="shop"}': '0x60' }],
  ['the database is away', { 'database_up{instance="a"}': '1x54 0x6' }, 'CannotStore'],
  ['the database missed one scrape', { 'database_up{instance="a"}': '1x59 0' }],
  ...['database_unavailable', 'overloaded', 'upload_timeout'].flatMap((code) => [
    [`steady ${code}`, deliveries(code, STEADY), 'KeepsFailing'],
    [`a short burst of ${code}`, deliveries(code, '0x44 50x16')],
    [`a rare sender only gets ${code}`, { ...NONE_ACCEPTED, ...deliveries(code, '0x9 1x9 2x19 3x20') }, 'KeepsFailing'],
  ]),
  ...['body_too_large', 'unsupported_encoding', 'body_consumed', 'internal_error'].flatMap((code) => [
    [`one ${code} between accepted deliveries`, deliveries(code, lately(1)), 'LosingDeliveries'],
    [`${code} long ago`, deliveries(code, '5x60')],
  ]),
  ...['signature_mismatch', 'signature_missing', 'token_mismatch'].map((code) => [
    `a first burst of ${code}`,
    { ...NONE_ACCEPTED, ...deliveries(code, lately(50)) },
    'RefusingSignatures',
  ]),
  ['two bad signatures', { ...NONE_ACCEPTED, ...deliveries('signature_mismatch', lately(2)) }],
  ['bad signatures among good ones', deliveries('signature_mismatch', STEADY)],
  ['a sender has the wrong URL', deliveries('unknown_source', STEADY, '(unknown)'), 'UnknownSource'],
  ['a scanner came by', { ...deliveries('unknown_source', lately(2)), ...deliveries('method_not_allowed', STEADY) }],
  ['deliveries wait for a key', WRONG_KEY, 'UnverifiedDeliveries'],
  ['they have only just come', { ...WRONG_KEY, ...ofSource('unverified_deliveries', lately(3)) }],
  ['a stranger sent a few', { ...WRONG_KEY, ...expiringIn(1), ...ofSource('source_refusing', '0x60') }],
  ['a second webhook has the wrong key', ofSource('unverified_deliveries', '40x60'), 'UnverifiedDeliveries'],
  ['they expire in an hour', { ...WRONG_KEY, ...expiringIn(1) }, 'UnverifiedDeliveries', 'UnverifiedExpiring'],
  ['they expire in two days', { ...WRONG_KEY, ...expiringIn(48) }, 'UnverifiedDeliveries'],
  ['one was dropped', ofSource('unverified_dropped_total', lately(1)), 'UnverifiedDropped'],
  ['some were dropped long ago', ofSource('unverified_dropped_total', '9x60')],
  ['two are held after five were released', ofSource('held_deliveries', '5x29 0x19 2x10'), 'HeldDeliveries'],
  ['all were released', ofSource('held_deliveries', '5x29 0x30')],
  ['a source is silent', ofSource('source_silent', lately(1)), 'SourceSilent'],
  ['it sent again', ofSource('source_silent', '1x54 0x6')],
  ['one answer in twenty is slow', answers(5), 'SlowAnswers'],
  ['no answer is slow', answers(0)],
  ['a job has waited an hour', ofHandler('oldest_job_age_seconds', '0+60x60'), 'JobsWaiting'],
  ['a job has waited a minute', ofHandler('oldest_job_age_seconds', '60x60')],
  [
    'jobs wait for a rate limit, which some scrapes miss',
    { ...ofHandler('oldest_job_age_seconds', '0+60x60'), ...ofHandler('handler_rate_limited', '1x53 0x7') },
  ],
  [
    'a rate limit has held them for seven hours',
    { ...ofHandler('oldest_job_age_seconds', '25200x60'), ...ofHandler('handler_rate_limited', '1x60') },
    'JobsWaiting',
  ],
  [
    "jobs wait for their partition's rate limit",
    { ...ofHandler('oldest_job_age_seconds', '0+60x60'), ...ofHandler('rate_limited_partitions', '3x60') },
  ],
  ['a handler is failing', ofHandler('handler_failing', lately(1)), 'HandlerFailing'],
  ['it failed for a minute', ofHandler('handler_failing', '0x58 1 0')],
  ['timers are set', ofHandler('scheduled_jobs', '1000x60')],
  ['no process runs a handler', ofHandler('unserved_jobs', '4x60'), 'HandlerNotRunning'],
  ['its worker is being deployed', ofHandler('unserved_jobs', lately(4))],
  ['no worker has ever started', { awaiting_first_worker: '1x60' }, 'AwaitingWorker'],
  ['the first worker has started', { awaiting_first_worker: '1x29 0x30' }],
  ['a job died', ofHandler('dead_jobs', lately(1)), 'DeadJobs'],
  ['it was replayed', ofHandler('dead_jobs', '1x54 0x6')],
];

const toPromtool = ([name, series, ...alerts]) => ({
  name,
  interval: '1m',
  input_series: Object.entries({ ...HEALTHY, ...series }).map(([metric, values]) => ({
    series: metric.startsWith('up{') ? metric : `webhook_inbox_${metric}`,
    values,
  })),
  promql_expr_test: [
    {
      expr: `label_replace(count by (alertname) (ALERTS{alertstate="firing"}), "when", "${name}", "", "")`,
      eval_time: '60m',
      exp_samples: alerts.map((alert) => ({ labels: `{alertname="WebhookInbox${alert}",when="${name}"}`, value: 1 })),
    },
  ],
});

test.runIf(findProgram('promtool'))('each alert rule fires when it should, and only then', async () => {
  const cwd = tempFolder({ 'cases.yml': JSON.stringify({ rule_files: [RULES], tests: CASES.map(toPromtool) }) });
  const { code, stdout, stderr } = await launchForTest('promtool', ['test', 'rules', 'cases.yml'], { cwd }).exited;

  expect(code, stdout + stderr).toBe(0);
  expect(new Set(CASES.flatMap(([, , ...alerts]) => alerts))).toEqual(
    new Set(readFileSync(RULES, 'utf8').match(/(?<=alert: WebhookInbox)\w+/g)),
  );
});
