import {
  embeddedProblems,
  flawOfSetting,
  readSettings,
  SETTING_NAMES,
  type Settings,
  throwIfMistaken,
  variableOf,
} from '../../config.js';
import { loadEnvFile } from './env-file.js';
import { givenNames, isGiven, misspeltVariables, readSecret } from './variables.js';

const SECRET_SETTINGS = ['DATABASE_URL', 'ADMIN_TOKEN'];

export interface Environment {
  settings: Settings;
  /** From `ADMIN_TOKEN_<NAME>`, by that name in lower case. */
  adminTokens: Record<string, string>;
  problems: string[];
  /** These do not stop the start. */
  warnings: string[];
  embedded: boolean;
}

function readAdminTokens({ adminToken }: Settings, problems: string[]): Record<string, string> {
  const variables = new Map(adminToken ? [[adminToken, 'ADMIN_TOKEN']] : []);
  const tokens: [name: string, token: string][] = [];
  for (const variable of givenNames().sort()) {
    const name = /^ADMIN_TOKEN_(.+)$/.exec(variable)?.[1]?.toLowerCase();
    const token = name && readSecret(variable, problems);
    if (!name || !token) continue;
    const flaw = flawOfSetting('adminToken', token);
    const twin = variables.get(token);
    if (flaw) problems.push(`${variable} ${flaw}.`);
    else if (twin)
      problems.push(`${variable} is the same as ${twin}, so the audit could not tell them apart. Change one.`);
    else tokens.push([name, token]);
    variables.set(token, variable);
  }
  return Object.fromEntries(tokens);
}

export function inspectEnvironment(): Environment {
  const { problems, warnings } = loadEnvFile();
  const read = (variable: string) =>
    SECRET_SETTINGS.includes(variable) ? readSecret(variable, problems) : process.env[variable];
  const { settings, problems: mistakes } = readSettings((name) => read(variableOf(name)), variableOf);
  problems.push(...mistakes);
  return {
    settings,
    adminTokens: readAdminTokens(settings, problems),
    problems,
    warnings,
    embedded: !isGiven('DATABASE_URL'),
  };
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
