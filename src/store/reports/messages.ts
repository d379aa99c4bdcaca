// Finds jobs by the message of their last error. The database tests a plain message, and this process an encrypted one.
import type { Sql } from '../db/database.js';
import { decryptText, isEncrypted, isEncryptedSql, orIfUnreadable } from '../encryption/columns.js';

/** Decrypting this many messages keeps deliveries waiting for a few milliseconds. */
export const MESSAGES_PER_READ = 500;

const ofLastFailure = (value: string) => `(select ${value} from webhook_inbox.attempts a
  where a.event_id = j.event_id and a.handler = j.handler and a.error is not null order by position desc limit 1)`;

/** SQL: the message of the last failed attempt of the job `j`, as it is stored. */
export const LAST_MESSAGE = ofLastFailure('message');

/** SQL: a short name for that message. A dead job has it in the column `message_hash`. */
export const LAST_MESSAGE_HASH = `coalesce(${ofLastFailure('coalesce(message_hash, webhook_inbox.hash_key(message))')},
  webhook_inbox.hash_key(''))`;

/**
 * SQL: an error or its message holds `text` in any case, or the message is encrypted. The two are joined as listings show
 * them. Give the rows that pass to `messageFilter`.
 */
export const errorMayHold = (error: string, message: string, text: string) =>
  `(select ${isEncryptedSql('stored')} or strpos(lower(concat_ws(': ', ${error}, stored)), lower(${text})) > 0
    from (select ${message} as stored offset 0) last)`;

/** Finishes the test of `errorMayHold`. All texts are as they are stored. An unreadable message counts as empty. */
export function messageFilter({ keyring }: Sql, text: string | undefined) {
  const wanted = text?.toLowerCase();
  return (eventId: string, error: string, message: string | null): boolean => {
    if (!wanted || !message || !isEncrypted(message)) return true;
    const plain = orIfUnreadable(
      () => decryptText(keyring, 'message', message, eventId),
      () => '',
    );
    return `${error}: ${plain}`.toLowerCase().includes(wanted);
  };
}
