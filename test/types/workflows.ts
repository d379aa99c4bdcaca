// Compiled by `npm run typecheck`, and never run.
import { expectTypeOf } from 'vitest';
import { createInbox, defineHandler, type JoinPayload } from 'webhook-inbox';

declare module 'webhook-inbox' {
  interface AppEvents {
    'typed.due': { loanId: string };
    'typed.complete': JoinPayload;
  }
}

const nightly = defineHandler({
  cron: '0 2 * * *',
  handle({ payload }, { emit, schedule }) {
    expectTypeOf(payload).toEqualTypeOf<{ scheduledAt: string }>();
    schedule('app:typed.due', { loanId: 'a' }, { key: 1, at: new Date() });
    // @ts-expect-error The payload is declared.
    schedule('app:typed.due', { loanId: 1 }, { key: 1, delayMs: 1 });
    // @ts-expect-error A timer has `at` or `delayMs`, but not both.
    schedule('app:typed.due', { loanId: 'a' }, { key: 1, delayMs: 1, at: new Date() });
    // @ts-expect-error With a count, the part is a number.
    emit('app:row', {}, { group: { kind: 'typed', id: 1, part: 'a', of: 2 } });
  },
});

const joined = defineHandler({
  on: 'app:typed.complete',
  partition: { key: ({ payload }) => payload.groupId, concurrency: 1 },
  handle: ({ payload }) => expectTypeOf(payload.groupId).toBeString(),
});

// @ts-expect-error A handler has `on` or `cron`, but not both.
defineHandler({ on: '*', cron: '0 2 * * *', handle() {} });

createInbox({ handlers: { nightly, joined } });
