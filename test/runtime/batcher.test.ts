import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Batcher } from '../../src/runtime/batcher.js';
import { gate } from '../support/inbox.js';
import { sleep } from '../support/wait.js';

/** After sends that took `sendsMs`, the sizes of the batches that leave while one send is stalled for `stallMs`. */
async function sizesAfter(sendsMs, stallMs = 0) {
  const { open, opened } = gate();
  const sizes = [];
  let finishSend;
  const send = async (items) => {
    sizes.push(items.length);
    await finishSend();
    return items;
  };
  const batcher = new Batcher({
    send,
    blamesAnItem: () => false,
    maxInFlight: 2,
    maxItems: 100,
    overlapAtItemMs: 1_000,
  });
  for (const ms of sendsMs) {
    finishSend = () => ms && sleep(ms);
    await batcher.add('earlier');
    await nextTurn();
  }
  sizes.length = 0;
  finishSend = () => opened;
  const added = [batcher.add('first')];
  await nextTurn();
  await sleep(stallMs);
  for (let n = 0; n < 5; n++) added.push(batcher.add(n));
  await nextTurn();
  const left = [...sizes];
  open();
  expect(await Promise.all(added)).toEqual(['first', 0, 1, 2, 3, 4]);
  return left;
}

test('commits overlap where they are slow or one is stalled, and not where they are quick', async () => {
  expect(await sizesAfter([210])).toHaveLength(2);
  expect(await sizesAfter([0], 1_100)).toHaveLength(2);
  expect(await sizesAfter([0])).toEqual([1]);
  expect(await sizesAfter([0, 210])).toEqual([1]);
});
