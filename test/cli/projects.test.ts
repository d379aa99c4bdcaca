import { mkdirSync, renameSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ready } from '../support/child.js';
import { logged, makeProject, runCli } from '../support/project.js';
import { ON_POSTGRES, tempFolder, writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const tsconfig = (compilerOptions, more = {}) => JSON.stringify({ compilerOptions, ...more });
const handler = (code = '') => `${code}\nexport default { on: '*', handle() {} };`;
/** A handler that prints `expression` as it is loaded. */
const printing = (imports, expression) => handler(`${imports}\nconsole.log('got', JSON.stringify(${expression}));`);
const doctor = (files) => runCli(['doctor'], { cwd: tempFolder(files) });
const printed = ({ stdout }) => JSON.parse(/^got (.*)/m.exec(stdout)?.[1] ?? JSON.stringify(stdout));

const ENTITIES = {
  'tsconfig.json': '{ "extends": "./config/base.json", /* ours */ "include": ["src"], }',
  'config/base.json': tsconfig({
    target: 'es2021',
    experimentalDecorators: true,
    emitDecoratorMetadata: true,
    paths: { '@app/*': ['../src/*'] },
  }),
  'src/vendor.ts': `import { Column, Entity, OneToMany, PrimaryColumn } from 'typeorm';
    import { Invoice } from '@app/invoice';
    @Entity() export class Vendor {
      @PrimaryColumn() name: string;
      @Column({ default: true }) active: boolean;
      @OneToMany(() => Invoice, (invoice) => invoice.vendor) invoices: Invoice[];
    }`,
  'src/invoice.ts': `import { Column, Entity, ManyToOne, PrimaryGeneratedColumn } from 'typeorm';
    import { Vendor } from '@app/vendor.js';
    import { Level, State } from './enums';
    @Entity() export class Invoice {
      @PrimaryGeneratedColumn() id!: number;
      @Column() state: State = State.Open;
      @Column() level: Level = Level.High;
      @Column() due: Date;
      @ManyToOne(() => Vendor, (vendor) => vendor.invoices, { cascade: true }) vendor: Vendor;
    }`,
  'src/enums.ts': `export enum State { Open = 'open' } export enum Level { Low, High }`,
  'src/index.ts': `export * from './vendor'; export * from './invoice';`,
  'handlers/save.ts': `import { DataSource } from 'typeorm';
    import { Invoice, Vendor } from '@app/index';
    const orm = new DataSource({ type: 'postgres', url: process.env.DATABASE_URL, entities: [Invoice, Vendor], synchronize: true });
    await orm.initialize();
    export default { on: '*', async handle(_event, { log }) {
      const vendor = Object.assign(new Vendor(), { name: 'Acme' });
      await orm.manager.save(Object.assign(new Invoice(), { due: new Date(), vendor }));
      log.info('saved');
    } };`,
};

test.runIf(ON_POSTGRES)('TypeORM entities that import each other through aliases get their column types', async () => {
  const project = await makeProject(ENTITIES);
  mkdirSync(join(project.cwd, 'node_modules'));
  symlinkSync(dirname(createRequire(import.meta.url).resolve('typeorm')), join(project.cwd, 'node_modules/typeorm'));
  const service = await project.serve();
  await service.send();
  await eventually(() => logged(service, 'saved').length === 1);

  expect(
    await project.sql(
      `select state, level, pg_typeof(due)::text as due, name, active from invoice join vendor on name = "vendorName"`,
    ),
  ).toEqual([{ state: 'open', level: 1, due: 'timestamp without time zone', name: 'Acme', active: true }]);
});

test('class fields are defined or assigned as tsconfig.json says, and a change to it takes effect', async () => {
  const cwd = tempFolder({
    'handlers/a.ts': printing(
      'class Base { id = 1 } class Row extends Base { id!: number; note?: string }',
      'Object.entries(new Row())',
    ),
  });
  const fieldsWith = async (options) => {
    writeFiles(cwd, { 'tsconfig.json': tsconfig(options) });
    return Object.fromEntries(printed(await runCli(['doctor'], { cwd })));
  };
  expect(await fieldsWith({ target: 'es2020' })).toEqual({ id: 1 });
  expect(await fieldsWith({ target: 'es2022' })).toEqual({ id: null, note: null });
});

test("a handler can import the app's code as the app does", async () => {
  const files = {
    'tsconfig.json': tsconfig({ baseUrl: 'src', jsx: 'react', jsxFactory: 'h', experimentalDecorators: true }),
    'src/pool.ts': 'export let pool = "closed"; export const open = () => { pool = "open"; };',
    'src/mail.tsx': 'const h = (tag: string) => tag; export const mail = <p />;',
    'src/old.js': 'module.exports = Object.assign(() => "called", { named: "named" });',
    'src/data.json': '{ "a": 1 }',
    'src/types.d.ts': 'export interface Shape {}',
    'src/service.ts': `#!/usr/bin/env node
      export const seen: number[] = [];
      const Inject = (_class: object, _key: unknown, index: number) => void seen.push(index);
      export class Service { constructor(private a: string, @Inject readonly b: string) {} }`,
    'handlers/a.ts': printing(
      `import { open, pool } from 'pool'; import { mail } from 'mail'; import old, { named } from 'old';
       import data from 'data.json' with { type: 'json' }; import { Shape } from 'types'; import { seen } from 'service';
       const before: Shape = pool; open();`,
      '{ before, after: pool, mail, old: old(), named, a: data.a, seen, here: import.meta.url.endsWith("/a.ts") }',
    ),
  };
  expect(printed(await doctor(files))).toEqual({
    before: 'closed',
    after: 'open',
    mail: 'p',
    old: 'called',
    named: 'named',
    a: 1,
    seen: [1],
    here: true,
  });
});

test('handlers share one copy of a module', async () => {
  const files = {
    'src/count.ts': 'let count = 0; export const next = () => ++count;',
    'handlers/a.ts': handler(`import { next } from '../src/count'; next();`),
    'handlers/b.ts': printing(`import { next } from '../src/count.js';`, 'next()'),
  };
  expect(printed(await doctor(files))).toBe(2);
});

test.each([
  [
    'a missing base of tsconfig.json',
    { 'tsconfig.json': tsconfig({}, { extends: '@tsconfig/node20' }), 'handlers/a.ts': handler() },
    /@tsconfig\/node20.*under dependencies/,
  ],
  [
    'decorators that tsconfig.json does not turn on',
    { 'handlers/a.ts': handler('const seal = () => {};\n@seal class A {}') },
    /a\.ts: Decorators need "experimentalDecorators": true in tsconfig\.json/,
  ],
  [
    'the line of a throw below decorated classes',
    {
      'tsconfig.json': tsconfig({ experimentalDecorators: true, emitDecoratorMetadata: true }),
      'handlers/a.ts': `const d = () => {}; @d class A { @d a: string; @d b: number; @d c: Date }\nenum E { A, B }\n\n/* é */\nthrow new Error('here');`,
    },
    /a\.ts: here\s+at a\.ts:5\n/,
  ],
])('doctor names %s', async (_name, files, message) => {
  expect(await doctor(files)).toMatchObject({ code: 1, stdout: expect.stringMatching(message) });
});

test('an error names its new line after an edit that only moves lines', async () => {
  const cwd = tempFolder();
  for (const line of [1, 4]) {
    writeFiles(cwd, { 'handlers/a.ts': `${'\n'.repeat(line - 1)}throw new Error('here');` });
    expect((await runCli(['doctor'], { cwd })).stdout).toContain(`at a.ts:${line}\n`);
  }
});

test('a handler or source that is not loaded is named at start and by doctor, and a helper is not', async () => {
  const project = await makeProject({
    'handlers/a.ts': `export { default } from './billing/used.js';`,
    'handlers/a.spec.ts': handler('throw new Error("loaded")'),
    'handlers/b.cts': handler(),
    'handlers/billing/pay.ts': handler(),
    'handlers/billing/pay.test.ts': handler(),
    'handlers/billing/used.ts': handler(),
    'handlers/billing/format.ts': 'export const format = 1;',
    'handlers/_old/pay.ts': handler(),
    'sources/acme/index.ts': 'export default {};',
  });
  const named = ({ stdout }) => stdout.match(/[\w/.]+(?= is not loaded)/g).sort();
  const skipped = ['handlers/b.cts', 'handlers/billing/pay.ts', 'sources/acme/index.ts'];

  expect(named(await project.run(['doctor']))).toEqual(skipped);
  expect(named(await project.serve())).toEqual(skipped);
});

test.runIf(ON_POSTGRES)("--watch restarts when the app's code that a handler imports changes", async () => {
  const project = await makeProject({
    'src/deep/word.ts': 'export const word = "before";',
    'handlers/a.ts': printing(`import { word } from '../src/deep/word';`, 'word'),
  });
  const service = await project.serve({}, ['--watch']);
  writeFiles(project.cwd, { 'src/deep/word.ts': 'export const word = "after";' });

  await ready(service, 2);
  expect(service.stdout).toContain('got "after"');
  await service.kill('SIGTERM');
});

test.runIf(ON_POSTGRES)('doctor notices a renamed handler before it is deployed', async () => {
  const project = await makeProject({ 'handlers/pay.ts': handler() });
  await project.serve();
  const doctorAfterRenaming = (from, to) => {
    renameSync(join(project.cwd, 'handlers', from), join(project.cwd, 'handlers', to));
    return project.run(['doctor']);
  };

  expect((await doctorAfterRenaming('pay.ts', 'pay-bills.ts')).stdout).toMatch(/warning .*add formerly: \['pay'\]/);
  expect(await doctorAfterRenaming('pay-bills.ts', 'Pay.ts')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/problem +Another process runs "pay"/),
  });
});
