import type { Concern } from './concern.js';
import type { Findings } from './findings.js';
import { handlerConcerns } from './handlers.js';
import { retentionConcern } from './retention.js';
import { sourceConcerns } from './sources.js';
import { workflowConcerns } from './workflows.js';

/** Lists what is wrong, since when, and the fix, with problems first. `status`, `doctor` and the Overview show this list. */
export function needsAttention(findings: Findings): Concern[] {
  return [
    ...sourceConcerns(findings),
    ...handlerConcerns(findings),
    ...workflowConcerns(findings),
    retentionConcern(findings),
  ]
    .filter((concern) => concern !== undefined)
    .sort((a, b) => Number(b.level === 'problem') - Number(a.level === 'problem'));
}
