import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { CLI, ROOT, ready } from '../support/child.js';
import { launchForTest, logged, makeProject } from '../support/project.js';
import { writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { blocksOf, fileNameOf, linkPackages, textOf } from './pages.js';

const ID = /\b\d{19}\b/g;
// Installing needs the registry, so test/package does it. A tunnel needs the internet. The tests start the inbox and
// the stand-in service themselves, on free ports.
const NOT_RUN = /^(npm (ci|init|pack|install|start|run dev)|cloudflared|node -e)\b.*\n/gm;
// These commands change nothing, so they can be repeated until the jobs have run.
const ONLY_LOOKS = /^npx --offline webhook-inbox (jobs|find|show) .*\n$|^npx --offline webhook-inbox jobs\n$/;

/** Runs a block of the manual's commands in a project, answering yes to each question. */
export async function runBlock(script, { cwd, env }, variables = {}) {
  const npx = `npx() { test "$1 $2" = '--offline webhook-inbox'; shift 2; echo y | '${process.execPath}' '${CLI}' "$@"; }`;
  const PATH = `${ROOT}node_modules/.bin:${process.env.PATH}`;
  const options = { cwd, env: { ...env, PATH, NO_COLOR: '1', ...variables } };
  const { code, stdout } = await launchForTest('sh', ['-ec', `exec 2>&1\n${npx}\n${script}`], options).exited;
  return { code, output: stdout };
}

/** Runs the `index`th block of commands under a heading, expects it to succeed, and returns its output. */
export async function followSection(page, heading, index, project, variables) {
  const section = textOf(page)
    .split(/^#+ /m)
    .find((text) => text.startsWith(heading));
  const script = blocksOf(section, 'sh')[index].replace('https://hooks.example.com', '"$PUBLIC_URL"');
  const result = await runBlock(script, project, variables);
  expect(result).toMatchObject({ code: 0 });
  return result.output;
}

/** Ids, times and the widths of columns may differ from the page's, and "…" stands for any text. Each id is captured. */
function patternOf(shown) {
  const source = shown
    .trim()
    .replace('[y/N] y', '[y/N]')
    .replace(/[.*+?^${}()|[\]\\]/g, '\\$&')
    .replace(ID, '(\\d{19})')
    .replace(/\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ|\d+ s ago/g, '.+?')
    .replace(/\s*…\s*/g, '[^]*?')
    .replace(/\s+/g, '\\s+');
  return new RegExp(source);
}

/**
 * Does what a reader of the page does, in a project from `init`. It saves each `ts` block, and runs each `sh` block against the
 * service. A `text` block after the commands is their output, and prose that says "logs `x`" is checked against the log.
 * `variables` are the environment's, and `files` are saved first. With `watch`, the service restarts by itself after each saved
 * block, as under `npm run dev`.
 */
export async function followPage(page, { variables = {}, files = {}, watch = false } = {}) {
  const text = textOf(page);
  // The environment would win over what the page puts in .env.
  const setByPage = [...text.matchAll(/^echo ["'](\w+)=/gm)].map(([, name]) => [name, undefined]);
  const project = await makeProject(files, { ...Object.fromEntries(setByPage), ...variables });
  linkPackages(project.cwd);
  if (!text.includes('webhook-inbox init\n')) await project.run(['init']);

  const realIds = new Map();
  const saved = { ...files };
  let service;
  let startedWith;
  async function serveCurrentFiles() {
    const current = JSON.stringify([saved, readFileSync(join(project.cwd, '.env'), 'utf8')]);
    if (current === startedWith || (watch && service)) return;
    await service?.kill('SIGTERM');
    service = await project.serve({}, watch ? ['--watch'] : []);
    startedWith = current;
  }

  async function run(block, shown) {
    const commands = block.replace(NOT_RUN, '');
    if (/curl |npx --offline webhook-inbox (?!init)/.test(commands)) await serveCurrentFiles();
    const script = commands
      .replace(/http:\/\/127.0.0.1:3000|https:\/\/tunnel.example.com/g, () => service.url)
      .replace(/http:\/\/127.0.0.1:3001/g, () => service.adminUrl)
      .replace(ID, (id) => realIds.get(id));
    const addresses = service && { PORT: new URL(service.url).port, ADMIN_URL: service.adminUrl };
    async function check() {
      const { code, output } = await runBlock(script, project, addresses);
      // `send` exits with 1 when its delivery is held.
      expect({ script, code, output }).toMatchObject({ code: shown?.startsWith('202 ') ? 1 : 0 });
      if (!shown) return true;
      expect(output).toMatch(patternOf(shown));
      const [, ...ids] = patternOf(shown).exec(output);
      for (const [at, id] of (shown.match(ID) ?? []).entries()) realIds.set(id, ids[at]);
      return true;
    }
    await (ONLY_LOOKS.test(commands) ? eventually(check) : check());
  }

  const blocks = [...text.matchAll(/^```(\w*)\n(.*?)^```(.*?)(?=^```|$(?!\n))/gms)];
  for (const [at, [, language, block, prose]] of blocks.entries()) {
    if (language === 'ts') {
      saved[fileNameOf(block)] = block;
      const starts = service && logged(service, 'ready').length;
      writeFiles(project.cwd, { [fileNameOf(block)]: block });
      if (watch && service) await ready(service, starts + 1);
    }
    if (language === 'sh') await run(block, blocks[at + 1]?.[1] === 'text' ? blocks[at + 1][2] : undefined);
    for (const [, message] of prose.matchAll(/\s(?:logs|logged)\s`(?!ready)(.+?)`/g))
      await eventually(() => service.stdout.includes(message));
  }
  return { project, service };
}
