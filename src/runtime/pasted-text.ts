const PLACEHOLDER = /(replace|change)[-_ ]?me\b|^<.*>$|^\w*(\.\.\.|…)$/i;

/** Removes what pasting and `docker --env-file` leave around a value. An empty value counts as unset. */
export function tidy(value: string | undefined): string | undefined {
  const trim = (part: string) => part.replace(/^[\s\u200b]+|[\s\u200b]+$/g, '');
  return trim(trim(value ?? '').replace(/^(?:"(.*)"|'(.*)'|“(.*)”|‘(.*)’)$/s, '$1$2$3$4')) || undefined;
}

/** What is wrong with a tidied value, whatever it is for. Never quotes it, since it may be a secret. */
export function flawOf(value: string): string | undefined {
  if (PLACEHOLDER.test(value)) return 'is still a placeholder. Put the real value there, or remove the line';
  if (/^["'“‘]/.test(value)) return 'starts with a quote that is never closed. Close it or remove it';
  return undefined;
}
