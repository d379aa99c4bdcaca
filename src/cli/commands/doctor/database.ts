import { plural } from '../../../admin/format.js';
import type { Settings } from '../../../config.js';
import { messageOf, UserError } from '../../../runtime/user-error.js';
import type { Sql } from '../../../store/db/database.js';
import { pendingMigrations } from '../../../store/db/migrate.js';
import { handlerSlotsOf, openPostgres, poolSizeWithin } from '../../../store/db/postgres.js';
import { type Route, reachServer } from '../../../store/db/reach.js';
import type { ServerFacts } from '../../../store/db/server-facts.js';
import { NOT_LIBPQ, parseDatabaseUrl } from '../../../store/db/url.js';
import { Keyring } from '../../../store/encryption/keyring.js';
import { isGiven } from '../../project/variables.js';
import { type Finding, ok, problem, warning } from './finding.js';

function checkLimit({ connectionLimit, limitedBy }: ServerFacts, wanted: number): Finding {
  const size = poolSizeWithin(connectionLimit, wanted);
  const limit = `The database allows ${plural(connectionLimit, 'connection')} (${limitedBy})`;
  if (size > connectionLimit) return problem(`${limit}, and a process needs ${size}. Raise the limit.`);
  if (size * 2 <= connectionLimit) return ok(`${limit}, and each process takes up to ${size}.`);
  const advice = connectionLimit < 8 ? 'Raise the limit.' : `Set DATABASE_POOL_SIZE=${connectionLimit >> 1} or less.`;
  return warning(`${limit}. This process takes up to ${size}, so a second process would run short. ${advice}`);
}

/** Only the pooler's own console knows its pool size, so the operator must confirm it by setting DATABASE_POOL_SIZE. */
function checkPooler({ connectionLimit }: ServerFacts, wanted: number): Finding {
  const size = poolSizeWithin(connectionLimit, wanted);
  const text =
    'A pooler such as PgBouncer is in front of the database. ' +
    `The handlers of all replicas together hold at most ${handlerSlotsOf(size)} of its connections. ` +
    `That leaves room for deliveries if the pooler has ${size} server connections for the inbox.`;
  if (isGiven('DATABASE_POOL_SIZE')) return ok(text);
  return warning(
    `${text}\nThe inbox cannot read that number. Set DATABASE_POOL_SIZE to the pooler's pool size, less what your app uses of it.`,
  );
}

function checkConnection(url: string, route: Route): Finding[] {
  const { version, readOnly, fsync } = route.facts;
  const how = { 'plain text': 'without TLS', verified: 'over TLS, verified' }[route.protection as string];
  const findings = [ok(`Connected to Postgres ${version}, ${how ?? 'over TLS, not verified'}.`)];
  if (route.warning) findings.push(warning(route.warning));
  const parameters = parseDatabaseUrl(url);
  const foreign = NOT_LIBPQ.filter((name) => name in parameters);
  if (parameters.sslmode === 'no-verify') foreign.push('sslmode=no-verify');
  if (foreign.length > 0)
    findings.push(
      warning(
        `psql and pg_dump refuse ${foreign.join(', ')} in DATABASE_URL. Leave that out of the URL that you give them.`,
      ),
    );
  if (readOnly) findings.push(problem('The database is read-only. Point DATABASE_URL at the primary.'));
  if (!fsync) findings.push(problem('The server has fsync off, so a power cut can lose accepted events. Turn it on.'));
  return findings;
}

/** Changes nothing. */
export async function checkDatabase(
  url: string,
  settings: Settings,
  checkMore: (sql: Sql) => Promise<Finding[]> = async () => [],
): Promise<Finding[]> {
  const { databasePoolSize } = settings;
  const route = await reachServer(url);
  const { mayMigrate, pooled } = route.facts;
  const findings = [...checkConnection(url, route), (pooled ? checkPooler : checkLimit)(route.facts, databasePoolSize)];
  const database = await openPostgres(route, databasePoolSize, new Keyring(settings), () => {});
  try {
    const pending = await pendingMigrations(database.admin);
    if (pending.length === 0)
      return [...findings, ok('The schema is up to date.'), ...(await checkMore(database.admin))];
    if (!mayMigrate)
      return [
        ...findings,
        problem(
          'This role may not migrate. As an administrator, run: create schema webhook_inbox authorization <role>',
        ),
      ];
    return [
      ...findings,
      warning(
        `The schema lacks ${plural(pending.length, 'migration')}. Start the service, or run: webhook-inbox migrate`,
      ),
    ];
  } catch (error) {
    if (error instanceof UserError) throw error;
    return [
      problem(
        `Cannot read the database: ${messageOf(error)}. The role in DATABASE_URL should own the schema webhook_inbox.`,
      ),
    ];
  } finally {
    await database.close();
  }
}
