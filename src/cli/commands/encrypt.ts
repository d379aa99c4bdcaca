import { formatCount, plural } from '../../admin/format.js';
import { MAKE_ENCRYPTION_KEY } from '../../config.js';
import { dropOldRowVersions, encryptStoredRows } from '../../maintenance/encrypt.js';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { exclusively, type Pool } from '../../store/db/database.js';
import { migrate } from '../../store/db/migrate.js';
import { openDatabase } from '../../store/db/open.js';
import { countLosses, giveUpKey } from '../../store/encryption/give-up.js';
import { readStoredKeys, registerKeys, retireIfUnused } from '../../store/encryption/stored-keys.js';
import { countRowsByKey } from '../../store/encryption/usage.js';
import { hasRunningWorker } from '../../store/jobs/subscriptions.js';
import { confirm } from '../client/confirm.js';
import { note, print, progress } from '../output.js';
import { inspectDatabaseEnvironment, loadSettings } from '../project/settings.js';

const MAX_REASONS = 10;

const sumOf = (counts: Map<unknown, number>) => [...counts.values()].reduce((sum, count) => sum + count, 0);

/** Rows under a key that a running process lacks would stop that process's jobs. */
async function refuseUnknownKey(pool: Pool, keyId: string): Promise<void> {
  const stored = await readStoredKeys(pool);
  const own = stored.find(({ id }) => id === keyId);
  const other = stored.find(({ id, isInUse }) => isInUse && id !== keyId);
  if (other) {
    throw new UserError(
      `A running process still encrypts with the key ${other.id}, and this ENCRYPTION_KEY is ${keyId}. ` +
        'Finish the deploy that gives every process the same ENCRYPTION_KEY. Then run this command again.',
    );
  }
  if (!own?.wasUsed && (await hasRunningWorker(pool))) {
    throw new UserError(
      `The inbox is running, but has never encrypted with the key ${keyId}. ` +
        'Deploy that key as ENCRYPTION_KEY first. Then run this command again.',
    );
  }
}

/** One pass over all tables. It resolves to how many rows it rewrote, and to how many it could not decrypt. */
async function rewriteOnce(pool: Pool): Promise<{ rewritten: number; unreadable: number }> {
  const report = progress();
  let unreadable = 0;
  const counts = await encryptStoredRows(pool, {
    onProgress: (name, count) => report(`Encrypting ${name}: ${formatCount(count)} so far.`),
    onWait: () => report('Waiting for a row that another transaction has locked.'),
    onUnreadable: (reason) => ++unreadable <= MAX_REASONS && note(reason),
  });
  for (const [name, count] of counts) if (count > 0) print(`Encrypted ${name}: ${formatCount(count)}.`);
  return { rewritten: sumOf(counts), unreadable };
}

async function rewrite(pool: Pool): Promise<void> {
  const { current, keys } = pool.keyring;
  if (!current) throw new UserError(`ENCRYPTION_KEY is not set. ${MAKE_ENCRYPTION_KEY}.`);
  await refuseUnknownKey(pool, current.id);
  await registerKeys(pool, 0);
  // A row that changes while it is being rewritten is left for the next pass.
  for (let leftBefore = Infinity; leftBefore > 0; ) {
    const { rewritten, unreadable } = await rewriteOnce(pool);
    if (rewritten > 0) await dropOldRowVersions(pool);
    const counts = await countRowsByKey(pool);
    counts.delete(current.id);
    const left = sumOf(counts);
    if (left > 0 && (unreadable > 0 || left >= leftBefore)) {
      const fix =
        unreadable > 0 ? 'Fix the rows that are named above' : 'Give every running process this ENCRYPTION_KEY';
      throw new UserError(
        `Not under the key ${current.id} yet: ${plural(left, 'row')}. ${fix}. Then run this command again.`,
      );
    }
    leftBefore = left;
  }
  const [, previousId] = keys.keys();
  if (previousId && !(await exclusively(pool, 'encryption', (sql) => retireIfUnused(sql, previousId)))) {
    throw new UserError(
      `A process has encrypted with the key ${previousId} meanwhile. Give every process the same ENCRYPTION_KEY. Then run this command again.`,
    );
  }
  print(`All rows are under the key ${current.id}.`);
  if (previousId)
    print('You can now remove ENCRYPTION_KEY_PREVIOUS. Keep a copy for as long as you keep older backups.');
}

async function giveUp(pool: Pool, keyId: string, isConfirmed: boolean): Promise<void> {
  const stored = await readStoredKeys(pool);
  const key = stored.find(({ id }) => id === keyId);
  if (!key) {
    const known = stored.map(({ id }) => id).join(', ') || 'none';
    throw new UserError(`This database knows no encryption key with that id. It knows: ${known}.`);
  }
  if (pool.keyring.keys.has(keyId) || key.isHeld) {
    const holder = pool.keyring.keys.has(keyId) ? 'This process' : 'A running process';
    throw new UserError(`${holder} has the key ${keyId}, so the key is not lost. Nothing was changed.`);
  }
  const { events, jobs } = await countLosses(pool, keyId);
  if (!isConfirmed) {
    await confirm(`This cannot be undone, even if the key ${keyId} is found again.`, [
      `This erases the bodies of ${plural(events, 'event')}, and ends ${plural(jobs, 'unfinished or dead job')}.`,
      'It also erases the held deliveries, unverified deliveries and error messages that need the key.',
    ]);
  }
  const report = progress();
  const count = await giveUpKey(pool, keyId, 'command line', (count) => report(`${formatCount(count)} events so far.`));
  print(`Gave up the key ${keyId}, and erased the bodies of ${plural(count, 'event')}.`);
  print('If a sender sends one of them again, it is held as a conflict. To handle it, release it.');
}

export async function encrypt(options: { giveUp?: string; yes?: boolean }): Promise<void> {
  const database = await openDatabase(loadSettings(inspectDatabaseEnvironment()));
  try {
    await migrate(database, print);
    // The handlers' pool is the one with no limit on a statement's time.
    if (options.giveUp === undefined) await rewrite(database.handlers);
    else await giveUp(database.handlers, options.giveUp.trim().toLowerCase(), Boolean(options.yes));
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw new UserError(
      `The command stopped early: ${messageOf(error).replace(/\.$/, '')}. Run it again, and it continues where it stopped.`,
    );
  } finally {
    await database.close();
  }
}
