import { UserError } from '../../../runtime/user-error.js';

export interface Finding {
  level: 'ok' | 'warning' | 'problem';
  /** The text of a warning or a problem ends with the fix. */
  text: string;
}

export const ok = (text: string): Finding => ({ level: 'ok', text });
export const warning = (text: string): Finding => ({ level: 'warning', text });
export const problem = (text: string): Finding => ({ level: 'problem', text });

/** Runs a check. An error that would stop `serve` becomes a finding. */
export async function examine(check: () => Promise<Finding[]>): Promise<Finding[]> {
  try {
    return await check();
  } catch (error) {
    if (error instanceof UserError) return [problem(error.message)];
    throw error;
  }
}
