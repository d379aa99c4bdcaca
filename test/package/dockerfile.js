import { cpSync, mkdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { tempFolder } from '../support/storage.js';
import { sh } from './shell.js';

/** As Docker reads it: a rule starts at the root and covers all that is below its match, and the last match decides. */
export function readDockerignore(project) {
  const WILDCARDS = { '**/': '(.*/)?', '*': '[^/]*', '.': '\\.' };
  const rules = readFileSync(join(project, '.dockerignore'), 'utf8')
    .split('\n')
    .filter((line) => /^[^#]/.test(line))
    .map((line) => {
      const pattern = line.replace(/^!?\/?|\/$/g, '').replace(/\*\*\/|\*|\./g, (wildcard) => WILDCARDS[wildcard]);
      return { keeps: line.startsWith('!'), pattern: new RegExp(`^${pattern}(/|$)`) };
    });
  return (path) => rules.findLast(({ pattern }) => pattern.test(path))?.keeps === false;
}

/**
 * Follows a Dockerfile without Docker: each stage gets an empty folder in place of its WORKDIR, and this machine's Node
 * in place of its image. Returns the last stage.
 */
export async function followDockerfile(project) {
  const context = tempFolder();
  const isIgnored = readDockerignore(project);
  cpSync(project, context, {
    recursive: true,
    filter: (path) => !relative(project, path) || !isIgnored(relative(project, path)),
  });

  const stages = new Map();
  let stage;
  for (const line of readFileSync(join(project, 'Dockerfile'), 'utf8')
    .split('\n')
    .filter((each) => /^[A-Z]/.test(each))) {
    const [instruction, ...words] = line.split(' ');
    if (instruction === 'FROM') {
      stage = { cwd: tempFolder(), env: {} };
      stages.set(words[2], stage);
    } else if (instruction === 'COPY') {
      const from = words[0].startsWith('--from=') ? stages.get(words.shift().slice(7)).cwd : context;
      const target = join(stage.cwd, words.pop());
      mkdirSync(target, { recursive: true });
      await sh(
        `for path in ${words.join(' ').replaceAll('/app/', '')}; do if [ -d $path ]; then cp -a $path/. ${target}; else cp $path ${target}; fi; done`,
        from,
      );
    } else if (instruction === 'RUN') await sh(words.join(' '), stage.cwd, stage.env);
    else if (instruction === 'ENV') Object.assign(stage.env, Object.fromEntries([words[0].split('=')]));
    else stage[instruction] = line.includes('["') ? JSON.parse(line.slice(line.indexOf('["'))) : words[0];
  }
  return stage;
}
