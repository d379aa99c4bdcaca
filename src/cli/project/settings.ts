import {
  embeddedProblems,
  readSettings,
  SETTING_NAMES,
  type Settings,
  throwIfMistaken,
  variableOf,
} from '../../config.js';
import { loadEnvFile } from './env-file.js';
import { isGiven, misspeltVariables, readSecret } from './variables.js';

const SECRET_SETTINGS = ['DATABASE_URL', 'ADMIN_TOKEN', 'ENCRYPTION_KEY', 'ENCRYPTION_KEY_PREVIOUS'];

export interface Environment {
  settings: Settings;
  problems: string[];
  /** These do not stop the start. */
  warnings: string[];
  embedded: boolean;
}

export function inspectEnvironment(): Environment {
  const { problems, warnings } = loadEnvFile();
  const read = (variable: string) =>
    SECRET_SETTINGS.includes(variable) ? readSecret(variable, problems) : process.env[variable];
  const { settings, problems: mistakes } = readSettings((name) => read(variableOf(name)), variableOf);
  problems.push(...mistakes);
  return { settings, problems, warnings, embedded: !isGiven('DATABASE_URL') };
}

/** For commands that open the database. */
export function inspectDatabaseEnvironment(): Environment {
  const environment = inspectEnvironment();
  environment.problems.push(...misspeltVariables(SETTING_NAMES.map(variableOf)));
  if (environment.embedded) environment.problems.push(...embeddedProblems(environment.settings.host, 'DATABASE_URL'));
  return environment;
}

export function loadSettings(environment = inspectEnvironment()): Settings {
  throwIfMistaken(environment.problems);
  return environment.settings;
}
