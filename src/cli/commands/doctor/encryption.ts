import { plural } from '../../../admin/format.js';
import { MAKE_ENCRYPTION_KEY } from '../../../config.js';
import type { Sql } from '../../../store/db/database.js';
import { checkKeys } from '../../../store/encryption/stored-keys.js';
import { countRowsByKey } from '../../../store/encryption/usage.js';
import { examine, type Finding, ok, warning } from './finding.js';

const BACK_UP = 'Keep a copy of the key apart from the backups of the database. Without the key, every body is lost.';

/** Says how many rows are under each encryption key, and what is left to do. */
export async function checkEncryption(sql: Sql): Promise<Finding[]> {
  const { current, keys } = sql.keyring;
  const problems = await examine(() => checkKeys(sql).then(() => []));
  if (keys.size === 0 && problems.length === 0)
    return [ok(`Encryption is off. To turn it on, set ENCRYPTION_KEY. ${MAKE_ENCRYPTION_KEY}.\n${BACK_UP}`)];

  const counts = await countRowsByKey(sql);
  const rowsUnder = (id: string | null) => plural(counts.get(id) ?? 0, 'row');
  const advice = current
    ? 'To rewrite them, run: webhook-inbox encrypt'
    : 'When every process has the key as ENCRYPTION_KEY_PREVIOUS, make it ENCRYPTION_KEY.';
  const findings = [...new Set([...keys.keys(), ...counts.keys()])].map((id) => {
    if (id === null) return warning(`Not encrypted: ${rowsUnder(id)}. ${advice}`);
    if (id === current?.id) return ok(`ENCRYPTION_KEY is the key ${id}, with ${rowsUnder(id)}.\n${BACK_UP}`);
    if (!keys.has(id)) return warning(`The key ${id} has ${rowsUnder(id)}, and this process lacks it.`);
    const about = `ENCRYPTION_KEY_PREVIOUS is the key ${id}, with ${rowsUnder(id)}.`;
    if (!current) return warning(`${about} It only reads, so new rows are not encrypted.`);
    return warning(`${about} ${counts.has(id) ? advice : 'If the rotation is over, remove it.'}`);
  });
  return [...problems, ...findings];
}
