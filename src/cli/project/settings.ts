import { embeddedProblems, readSettings, type Settings, throwIfMistaken, variableOf } from '../../config.js';
import { tidy } from '../../runtime/pasted-text.js';
import { loadEnvFile } from './env-file.js';

export interface Environment {
  settings: Settings;
  problems: string[];
  embedded: boolean;
}

export function inspectEnvironment(): Environment {
  const fileProblems = loadEnvFile();
  const { settings, problems } = readSettings((name) => process.env[variableOf(name)], variableOf);
  return { settings, problems: [...fileProblems, ...problems], embedded: !tidy(process.env.DATABASE_URL) };
}

/** For commands that open the database. */
export function inspectDatabaseEnvironment(): Environment {
  const environment = inspectEnvironment();
  if (environment.embedded) environment.problems.push(...embeddedProblems(environment.settings.host, 'DATABASE_URL'));
  return environment;
}

export function loadSettings(environment = inspectEnvironment()): Settings {
  throwIfMistaken(environment.problems);
  return environment.settings;
}
