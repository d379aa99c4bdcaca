import { inspect } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { saveRecords } from 'webhook-inbox/recipes';
import { startInbox } from '../support/inbox.js';
import { talonicBody } from '../support/sender.js';

const REFUSED = Symbol('refused');
/** A value as JSON text in the body. Any other is what `map` returns. */
const sent = (json) => ({ sent: json });

// [value, what the column then prints], by type.
const cases = () => ({
  numeric: [
    [sent('1234567890123456.78'), '1234567890123456.78'],
    [sent('"1280.50"'), '1280.50'],
    [' -12.5 ', '-12.5'],
    [1e21, '1000000000000000000000'],
    [{ toJSON: () => '0.10' }, '0.10'],
    ...['NaN', 'Infinity', '1,280.50', '', '0x1F', '1_000', Number('1.234,56'), 1 / 0, true, [1]].map((v) => [
      v,
      REFUSED,
    ]),
  ],
  'numeric(6,2)': [
    [0.1 + 0.2, '0.30'],
    [19.99 * 3, '59.97'],
    ['1.500', '1.50'],
    ...[1.005, '0.0000001', '1e-3', 10_000].map((value) => [value, REFUSED]),
  ],
  'numeric(6)': [[1.5, REFUSED]],
  money: [
    [12.5, '$12.50'],
    [12.505, REFUSED],
  ],
  int: [['42', '42'], [3, '3'], ...[1.5, '1.000', 2 ** 31].map((value) => [value, REFUSED])],
  bigint: [
    [sent('900000000000000001'), '900000000000000001'],
    [2n ** 60n, '1152921504606846976'],
  ],
  real: [
    [0.97, '0.97'],
    [0.123456789, '0.12345679'],
    ...[1234567.89, 16777217, 'NaN'].map((value) => [value, REFUSED]),
  ],
  float8: [
    ['1280.50', '1280.5'],
    ...[sent('900000000000000001'), '1e999', 'infinity'].map((value) => [value, REFUSED]),
  ],
  boolean: [[false, 'false'], ['Yes', 'true'], ...['n', 'of', 2].map((value) => [value, REFUSED])],
  date: [
    [sent('"2026-03-04"'), '2026-03-04'],
    ['2026-03-04T00:00:00+09:00', '2026-03-04'],
    [new Date(2026, 2, 4), '2026-03-04'],
    [new Date('2026-03-04'), '2026-03-04'],
    ...['04.03.2026', '3/4/26', 'today', 'infinity', 20260304, '2026-02-30', '2026-03-04T23:30:00Z'].map((v) => [
      v,
      REFUSED,
    ]),
    [new Date(2026, 2, 4, 12), REFUSED],
    [new Date('04.13.x'), REFUSED],
  ],
  timestamptz: [
    ['2026-03-04T09:30:00+01:00', '2026-03-04 08:30:00+00'],
    [new Date(1_500), '1970-01-01 00:00:01.5+00'],
    ...['2026-03-04 09:30', '2026-03-04', 'now', '2026-03-04T09:30:00 CST', '2026-03-04T09:30:00.1234567Z'].map((v) => [
      v,
      REFUSED,
    ]),
  ],
  'timestamptz(0)': [[new Date(1_500), REFUSED]],
  timestamp: [
    ['2026-03-04T09:30', '2026-03-04 09:30:00'],
    ['2026-03-04T09:30:00+02:00', REFUSED],
    [new Date(2026, 2, 4), REFUSED],
  ],
  time: [['09:30', '09:30:00'], ...['now', '09:30+02', '2026-03-04T09:30:00', '0930'].map((value) => [value, REFUSED])],
  timetz: [
    ['09:30+02', '09:30:00+02'],
    ['09:30', REFUSED],
  ],
  interval: [
    ['30 days', '30 days'],
    ['P1MT2H', '1 mon 02:00:00'],
    ...[30, '30', '1:30', '1 m'].map((v) => [v, REFUSED]),
  ],
  'interval day': [
    ['2 weeks', '14 days'],
    ['36 hours', REFUSED],
  ],
  text: [
    [12.5, '12.5'],
    ['NaN', 'NaN'],
    [{ a: [1] }, '{"a":[1]}'],
    ...[Number.NaN, Promise.resolve(), () => 1].map((value) => [value, REFUSED]),
  ],
  'varchar(3)': [['📄📄📄', '📄📄📄'], ...['abcd', 'abc '].map((value) => [value, REFUSED])],
  '"char"': [['ab', REFUSED]],
  name: [['x'.repeat(64), REFUSED]],
  'bit(3)': [['101', '101'], ...['1', '1011'].map((value) => [value, REFUSED])],
  bytea: [
    [Buffer.from('hi'), '\\x6869'],
    ['aGk=', REFUSED],
  ],
  json: [[{ b: 1, a: '\0' }, '{"b":1,"a":"\ufffd"}']],
  jsonb: [
    ['{"a":1}', '"{\\"a\\":1}"'],
    ...[{ a: Number.NaN }, [new Date('x')], { a: new Set([1]) }].map((v) => [v, REFUSED]),
  ],
  'text[]': [[['a,"b"\\', null, 'NULL'], '{"a,\\"b\\"\\\\",NULL,"NULL"}']],
  'int[]': [[[[1], [2]], '{{1},{2}}']],
  'jsonb[]': [[[[1], [2]], '{[1],[2]}']],
  'date[]': [[[new Date(2026, 2, 4)], '{2026-03-04}'], ...[['today'], '{today}'].map((value) => [value, REFUSED])],
  'numeric(6,2)[]': [[[1, 1.005], REFUSED]],
  'money[]': [[[1.5], '{$1.50}']],
  daterange: [
    ['[2026-03-04,)', '[2026-03-04,)'],
    ['[04.03.2026,)', REFUSED],
  ],
  datemultirange: [['{[2026-03-04,2026-03-05),[today,)}', REFUSED]],
  price: [[5, '5.00'], ...[1.005, -1, 'NaN'].map((value) => [value, REFUSED])],
  'price[]': [[[5], '{5.00}'], ...[[1.005], [-1]].map((value) => [value, REFUSED])],
  days: [[['today'], REFUSED]],
  mood: [
    ['good', 'good'],
    ['Good', REFUSED],
  ],
  payment: [
    [{ due: '2026-03-04', sum: 1 }, '(2026-03-04,1.00)'],
    ...[{ due: 'today' }, { other: 1 }].map((v) => [v, REFUSED]),
  ],
  point: [['(1,2)', '(1,2)']],
});

const TYPES = `
  create domain price as numeric(6,2) check (value >= 0);
  create domain days as date[];
  create type mood as enum ('good');
  create type payment as (due date, sum price)`;

async function expectOutcomes(timeZone, types) {
  vi.stubEnv('TZ', timeZone);
  onTestFinished(vi.unstubAllEnvs);
  const all = Object.entries(cases())
    .filter(([type]) => types?.includes(type) ?? true)
    .flatMap(([type, pairs]) => pairs.map(([value, result]) => ({ type, value, result })));
  const columns = Object.fromEntries(all.map(({ type }) => [type, type]));
  const map = ({ data: { n, value } }) => n !== undefined && { n, [all[n].type]: value ?? all[n].value };
  const save = saveRecords({ table: 'cases', columns: { n: 'int', ...columns }, map });
  const createTypes = { on: 'portal:*', setup: ({ db }) => db.query(TYPES), handle() {} };
  const inbox = await startInbox({ handlers: { createTypes, save } });
  for (const [n, { value }] of all.entries()) {
    const body = talonicBody('run.completed', { records: [{ data: {} }, { data: { n, value: 'VALUE' } }] });
    await inbox.post('talonic', body.replace('"VALUE"', value?.sent ?? 'null'));
  }

  const jobs = await inbox.settled(60_000);
  const outcomes = [];
  for (const [n, { type }] of all.entries()) {
    const { state, attempts, message } = jobs[n];
    const column = `"${type.replaceAll('"', '""')}"`;
    const [row] = await inbox.sql(
      `select ${column}::text as text from cases, set_config('TimeZone', 'UTC', true), set_config('lc_monetary', 'C', true) locale where n = ${n}`,
    );
    const saysWhere = attempts === 1 && message?.startsWith(`Row 1, column "${type}"`);
    outcomes.push(state === 'done' ? row.text : saysWhere && !row ? REFUSED : message);
  }
  const labelled = (results) => all.map(({ type, value }, n) => `${type} ${inspect(value)}: ${String(results[n])}`);
  expect(labelled(outcomes)).toEqual(labelled(all.map(({ result }) => result)));
}

test('a value is stored as it is, or fails the job permanently with its row and column', () =>
  expectOutcomes('Europe/Berlin'));

test('a Date keeps its day west of Greenwich too', () => expectOutcomes('America/Los_Angeles', ['date']));
