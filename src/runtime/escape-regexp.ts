/** Makes text match itself in a regular expression, in JavaScript and in Postgres. Node 20 has no `RegExp.escape`. */
export const escapeRegExp = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
