const quoted = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** A command for the user to paste. A handler's name may hold spaces or quotes, so each word is quoted if it needs that. */
export const commandLine = (...words: string[]): string => ['webhook-inbox', ...words.map(quoted)].join(' ');
