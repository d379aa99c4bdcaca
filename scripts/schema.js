// Writes schema.sql from a database that has run every migration. The comments in schema.sql are written by hand, and
// each stays with the table, column or other object below it. With --check, it fails if schema.sql is out of date.
import { readFileSync, writeFileSync } from 'node:fs';
import { openEmbedded } from '../dist/store/db/embedded.js';
import { migrate } from '../dist/store/db/migrate.js';

const FILE = new URL('../schema.sql', import.meta.url);
const HEADER = `-- The schema webhook_inbox as the migrations leave it. It is for reading: the inbox itself runs migrations/.
-- \`npm run schema\` writes the statements, and keeps the comments. The functions in sql/ are not listed here.
-- Text that a sender chose is stored as the inside of a JSON string, because \`text\` cannot hold NUL or half a surrogate.`;
const OURS = `'webhook_inbox'::regnamespace`;

const STATEMENTS = [
  `select format(E'create type %s as enum (\\n%s\\n);', t.oid::regtype, string_agg(format('  %L', enumlabel), E',\\n' order by enumsortorder))
   from pg_type t join pg_enum on enumtypid = t.oid where typnamespace = ${OURS} group by t.oid order by t.oid`,
  `select format('create sequence webhook_inbox.%s minvalue %s maxvalue %s cycle;', sequencename, min_value, max_value)
   from pg_sequences where schemaname = 'webhook_inbox' and cycle`,
  `select rtrim(replace(pg_get_functiondef(oid), 'CREATE OR REPLACE FUNCTION', 'create function'), E'\\n') || ';'
   from pg_proc where pronamespace = ${OURS} and proname !~ '_[0-9a-f]{12}$' order by oid`,
  `select concat_ws(E'\\n',
     format(E'create table %s (\\n%s\\n)%s;', c.oid::regclass, array_to_string(array(
       select concat_ws(' ', '  ' || quote_ident(attname), format_type(atttypid, atttypmod),
         case when attcollation = '"C"'::regcollation then 'collate "C"' end, case when attnotnull then 'not null' end,
         'default ' || pg_get_expr(adbin, adrelid), case when attidentity <> '' then 'generated always as identity' end)
       from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
       where attrelid = c.oid and attnum > 0 and not attisdropped order by attnum
     ) || array(
       select format('  constraint %s %s', conname, pg_get_constraintdef(oid, true)) from pg_constraint
       where conrelid = c.oid and contype <> 'n' order by conname
     ), E',\\n'), ' with (' || array_to_string(reloptions, ', ') || ')'),
     (select string_agg(pg_get_indexdef(indexrelid, 0, true) || ';', E'\\n' order by indexrelid) from pg_index
      where indrelid = c.oid and not exists (select from pg_constraint where conindid = indexrelid)),
     (select string_agg(pg_get_triggerdef(oid, true) || ';', E'\\n' order by tgname) from pg_trigger
      where tgrelid = c.oid and not tgisinternal))
   from pg_class c where relnamespace = ${OURS} and relkind = 'r' order by c.oid`,
  `select format(E'create view %s as\\n%s', oid::regclass, pg_get_viewdef(oid, true))
   from pg_class where relnamespace = ${OURS} and relkind = 'v' order by oid`,
];

async function readStatements() {
  const database = await openEmbedded();
  await migrate(database);
  const statements = [];
  for (const text of STATEMENTS)
    statements.push(...(await database.admin.query({ text, rowMode: 'array' })).rows.flat());
  await database.close();
  return statements.map((text) => text.replaceAll('timestamp with time zone', 'timestamptz'));
}

/** Calls `visit` with each line and a name for what it defines: an object, or an object and one of its columns or values. */
function visitLines(text, visit) {
  let object;
  let hasMembers;
  return text.split('\n').map((line) => {
    const [, kind, name] = /^create (\w+) webhook_inbox\.(\w+)/.exec(line) ?? [];
    if (name) [object, hasMembers] = [name, kind === 'table' || kind === 'type'];
    const member = hasMembers && /^ {2}(?!constraint )["']?(\w+)/.exec(line)?.[1];
    return visit(line, name ?? (member && `${object}.${member}`));
  });
}

const before = readFileSync(FILE, 'utf8').replaceAll('\r\n', '\n');
const comments = new Map();
let pending = '';
visitLines(before, (line, name) => {
  if (name && pending) comments.set(name, pending);
  pending = /^ *-- /.test(line) ? `${pending}${line}\n` : '';
});

const uncommented = [];
const lines = visitLines((await readStatements()).join('\n\n'), (line, name) => {
  if (name && !name.includes('.') && !comments.has(name)) uncommented.push(name);
  return (comments.get(name) ?? '') + line;
});
const after = `${HEADER}\n\n${lines.join('\n')}\n`;

const problems = uncommented.map((name) => `Write a comment above ${name} in schema.sql.`);
if (!process.argv.includes('--check')) writeFileSync(FILE, after);
else if (after !== before) problems.push('schema.sql is out of date. Run: npm run schema');
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
