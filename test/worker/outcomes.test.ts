import { expect, test } from 'vitest';
import { PermanentError, RetryLater } from 'webhook-inbox';
import {
  nextBatchSize,
  outcomeOfCrash,
  outcomeOfError,
  outcomeOfPostponement,
  outcomeOfRequeue,
} from '../../src/worker/outcomes.js';

const NOW = 1_800_000_000_000;
const DAY = 86_400_000;
const fresh = { attempts: 0, crashes: 0, hasSerialKey: false, batchLimit: null, deferredSince: null };
const later = (options) => new RetryLater({ delayMs: 50, ...options });

// biome-ignore format: a table
test.each([
  ['an error counts as an attempt', {}, new Error(), 1, { outcome: 'failed', state: 'ready', attempts: 1, delayMs: 10 }],
  ['a job with a key goes back in line for it', { hasSerialKey: true }, new Error(), 1, { outcome: 'failed', state: 'behind' }],
  ['an error ends a run of crashes', { crashes: 3, attempts: 1 }, new Error(), 1, { crashes: 0, attempts: 2, delayMs: 20 }],
  ['the last attempt kills', { attempts: 2 }, new Error(), 1, { outcome: 'dead', state: 'dead', attempts: 3 }],
  ['a PermanentError kills', {}, new PermanentError(), 1, { outcome: 'dead', attempts: 1 }],
  ['a PermanentError can pause', {}, new PermanentError('', { pauseHandler: true }), 1, { outcome: 'dead', pause: 'until resumed' }],
  ['RetryLater spends nothing', { attempts: 2 }, later(), 1, { outcome: 'deferred', attempts: 2, delayMs: 50, deferredSince: NOW }],
  ['RetryLater can pause', {}, later({ pauseHandler: true }), 1, { outcome: 'deferred', pause: 'until due' }],
  ['RetryLater waits a week at most', {}, later({ delayMs: Infinity }), 1, { delayMs: 7 * DAY }],
  ['RetryLater fails after a week', { deferredSince: NOW - 7 * DAY }, later(), 1, { outcome: 'failed', attempts: 1 }],
  ['RetryLater puts off a batch', {}, later(), 9, { outcome: 'deferred', batchLimit: null }],
  ['a failed batch is halved', { attempts: 2 }, new Error(), 9, { outcome: 'split', attempts: 2, batchLimit: 5 }],
  ['a PermanentError kills no batch', {}, new PermanentError(), 2, { outcome: 'split', attempts: 0, batchLimit: 1 }],
])('%s', (_name, history, thrown, jobsInCall, expected) => {
  const failure = { thrown, jobsInCall, maxAttempts: 3, retryDelayMs: (attempt) => attempt * 10, now: NOW };
  expect(outcomeOfError({ ...fresh, ...history }, failure)).toMatchObject(expected);
});

// biome-ignore format: a table
test.each([
  ['a first crash counts as an attempt', {}, { outcome: 'crashed', state: 'ready', attempts: 1, crashes: 1 }],
  ['a second makes a suspect', { crashes: 1 }, { state: 'suspect', crashes: 2 }],
  ['so does one before the last attempt', { attempts: 8 }, { state: 'suspect', attempts: 9 }],
  ['a crash among others never kills', { attempts: 20, crashes: 20 }, { state: 'suspect' }],
  ['a crash alone kills on the last attempt', { attempts: 9, alone: true }, { outcome: 'dead', attempts: 10 }],
  ['a crash alone kills as the fourth', { crashes: 3, alone: true }, { outcome: 'dead' }],
  ['a crash halves a batch, and spends nothing', { batchSize: 100 }, { state: 'ready', attempts: 0, batchLimit: 50 }],
  ["a batch's job counts as an attempt alone", { batchSize: 100, crashes: 2, alone: true }, { state: 'suspect', attempts: 1 }],
])('%s', (_name, lease, expected) => {
  expect(outcomeOfCrash({ ...fresh, maxAttempts: 10, batchSize: null, alone: false, ...lease })).toMatchObject(expected);
});

test('a job that did nothing wrong keeps its counts, and its place unless it lacked a connection', () => {
  const job = { ...fresh, attempts: 2, crashes: 2, batchLimit: 4 };
  const kept = { outcome: 'requeued', attempts: 2, crashes: 2, batchLimit: 4 };
  expect(outcomeOfRequeue(job, true)).toEqual({ ...kept, state: 'suspect' });
  expect(outcomeOfPostponement(job, false)).toEqual({ ...kept, state: 'ready', delayMs: 1_000 });
});

test('batches halve after a failure and double after a success, from one to batchSize', () => {
  expect(nextBatchSize(100, 100, 30, true)).toBe(15);
  expect(nextBatchSize(1, 100, 30, true)).toBe(1);
  expect(nextBatchSize(64, 100, 64, false)).toBe(100);
});
