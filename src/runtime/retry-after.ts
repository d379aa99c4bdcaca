/** The wait that a `Retry-After` header asks for. It is a number of seconds or a date. */
export function retryAfterMs(headers: Headers): number | undefined {
  const value = headers.get('retry-after') ?? '';
  return /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : msUntil(value);
}

export function msUntil(date: string): number | undefined {
  // Date.parse finds a date in nearly anything, such as "-5", so ask for a time of day.
  const time = /\d\d:\d\d/.test(date) ? Date.parse(date) : Number.NaN;
  return Number.isNaN(time) ? undefined : Math.max(time - Date.now(), 0);
}
