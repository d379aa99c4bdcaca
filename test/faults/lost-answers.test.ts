import { describe, expect, onTestFinished, test } from 'vitest';
import { startStatementProxy } from '../model/proxy.js';
import { recorder, startInbox, withEffects } from '../support/inbox.js';
import { migratedStorage, ON_POSTGRES } from '../support/storage.js';

/** An inbox whose connection breaks once, after the first statement that matches has run. */
async function startLosing(statement, handlers, storage) {
  const losses = [];
  const proxy = await startStatementProxy((storage ?? (await migratedStorage())).databaseUrl, ({ text, lose }) => {
    if (losses.length === 0 && statement.test(text)) losses.push(lose());
  });
  onTestFinished(proxy.close);
  return { losses, ...(await startInbox({ storage: { databaseUrl: proxy.url }, handlers, leaseSeconds: 4 })) };
}

const outcomesOf = async (inbox) =>
  (await inbox.settled()).map(({ handler, state, attempts }) => `${handler} ${state} ${attempts}`);

describe.runIf(ON_POSTGRES)('when the answer to a commit is lost', () => {
  test.each([
    ['writes and emits', /^set constraints.*complete_with_emitted.*; commit/, ['written']],
    ['only emits', /^select \S+complete_with_emitted/, []],
  ])('a job that %s is reported as done, and the emitted job keeps its attempts', async (_, statement, effects) => {
    const errors = [];
    const first = withEffects({
      maxAttempts: 1,
      async handle(_event, { db, emit }) {
        for (const note of effects) await db.query('insert into effects values ($1)', [note]);
        emit('app:next', {});
      },
      onError: (error) => errors.push(error),
    });
    const inbox = await startLosing(statement, { first, next: recorder('app:next') });
    await inbox.send();

    expect(await outcomesOf(inbox)).toEqual(['first done 1', 'next done 1']);
    await inbox.stop();
    expect({ losses: inbox.losses.length, errors, warnings: inbox.logs.filter(({ level }) => level >= 40) }).toEqual({
      losses: 1,
      errors: [],
      warnings: [],
    });
  });

  test("a delivery's job keeps its attempts", async () => {
    const inbox = await startLosing(/^select \S+accept_/, { first: recorder() });

    expect((await inbox.send()).status).toBe(503);
    expect(await outcomesOf(inbox)).toEqual(['first done 1']);
  });

  test('claimed jobs keep their attempts', async () => {
    const handlers = { first: recorder() };
    const receiver = await startInbox({ role: 'receiver', handlers });
    await Promise.all([receiver.send(), receiver.send()]);
    const inbox = await startLosing(/^select \* from \S+claim_jobs/, handlers, receiver.storage);

    expect(await outcomesOf(inbox)).toEqual(['first done 1', 'first done 1']);
    expect(inbox.losses).toHaveLength(1);
  });
});
