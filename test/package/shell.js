import { launchForTest } from '../support/project.js';

// npm needs the machine's own settings to reach its registry, but not those of the script that is running.
export const machineEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(npm_(package|lifecycle|config_local)|NODE_ENV|VITEST)/.test(name)),
);

export async function sh(script, cwd, env = {}) {
  const { code, stdout, stderr } = await launchForTest('sh', ['-ec', script], { cwd, env: { ...machineEnv, ...env } })
    .exited;
  if (code !== 0) throw new Error(`Failed with ${code}: ${script}\n${stdout}${stderr}`);
  return stdout;
}
