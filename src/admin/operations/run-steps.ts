/** @deprecated Use `runBulk`. */
export async function runSteps(step: (cursor: undefined) => Promise<{ count: number }>, _from?: string) {
  return { ...(await step(undefined)), startCursor: undefined };
}
