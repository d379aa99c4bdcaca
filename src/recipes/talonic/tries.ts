// A try is one `Idempotency-Key`. The key is sent only while Talonic remembers it, so a try is paid for at most once.
// A try's row is committed before its key is first sent, and apart from the job's transaction. So neither a crash nor a
// rollback gives the try back.
import { hash } from 'node:crypto';
import type { Db, HandlerContext } from '../../handlers/define.js';
import { WRITE_AHEAD } from '../../handlers/recipe-hooks.js';

// Talonic forgets a key after 24 hours.
const KEY_LIFE = '23 hours';
const SET_STATE = 'update webhook_inbox.extraction_tries set state = $3 where document = $1 and key = $2';

/** One job's use of one document's tries. */
export class Tries {
  readonly #db: Db;
  readonly #writeAhead: Db['query'];
  readonly #document: string;
  readonly #job: string;

  constructor(context: HandlerContext, source: string, documentId: string) {
    const writeAhead = (context as { [WRITE_AHEAD]?: Db['query'] })[WRITE_AHEAD];
    if (!writeAhead) throw new Error("retryExtraction needs the job's own context, and not a copy of it.");
    this.#db = context.db;
    this.#writeAhead = writeAhead.bind(context);
    // A hash, so that an erasure leaves no document id behind.
    this.#document = hash('sha256', JSON.stringify([source, documentId]));
    this.#job = context.idempotencyKey;
  }

  /** Whether an earlier run of this job got the document extracted. */
  async wasAccepted(): Promise<boolean> {
    const { rowCount } = await this.#writeAhead(
      `select from webhook_inbox.extraction_tries where document = $1 and job = $2 and state = 'accepted'`,
      [this.#document, this.#job],
    );
    return Boolean(rowCount);
  }

  /** Returns the key of this job's open try, or else of a new try. Returns nothing if all `max` tries are taken. */
  async take(max: number): Promise<string | undefined> {
    // A round fails only when another job takes the same number at the same time.
    for (;;) {
      const { rows } = await this.#writeAhead<{ key: string | null; free: number | null }>(
        `with resent as (
           update webhook_inbox.extraction_tries set sends = sends + 1
           where document = $1 and job = $2 and state = 'open' and first_sent_at > now() - $4::interval
           returning key
         ), free as (
           select min(n) as number from generate_series(1, $3::int) n
           where n not in (select number from webhook_inbox.extraction_tries where document = $1)
         ), taken as (
           insert into webhook_inbox.extraction_tries (document, number, job)
           select $1, number, $2 from free where number is not null and not exists (select from resent)
           on conflict do nothing returning key
         )
         select (select key::text from resent union all select key::text from taken limit 1), number as free,
           -- The server's default may be to acknowledge a commit that a crash then loses.
           set_config('synchronous_commit', 'on', true)
         from free`,
        [this.#document, this.#job, max, KEY_LIFE],
      );
      const { key, free } = rows[0] ?? {};
      if (key || !free) return key ?? undefined;
    }
  }

  async areUsedUp(max: number): Promise<boolean> {
    const { rowCount } = await this.#writeAhead(
      'select from webhook_inbox.extraction_tries where document = $1 and number <= $2',
      [this.#document, max],
    );
    return rowCount === max;
  }

  /** For a call that cost nothing. If the key was sent before, the earlier call may have cost credits, so the try stays taken. */
  async giveBack(key: string): Promise<void> {
    await this.#writeAhead(
      'delete from webhook_inbox.extraction_tries where document = $1 and key = $2 and sends = 1',
      [this.#document, key],
    );
  }

  /** Talonic would answer this key with the same failure, so the job's next attempt needs a new one. */
  async markFailed(key: string): Promise<void> {
    await this.#writeAhead(SET_STATE, [this.#document, key, 'failed']);
  }

  /** Commits with the job. */
  async markAccepted(key: string): Promise<void> {
    await this.#db.query(SET_STATE, [this.#document, key, 'accepted']);
  }
}
