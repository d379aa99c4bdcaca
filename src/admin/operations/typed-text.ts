import { tidy } from '../../runtime/pasted-text.js';

const QUOTED = /^[\p{Quotation_Mark}`](.*)[\p{Quotation_Mark}`]$/su;

/** What a person means by a name that they copied from a mail or a chat, with the quotes of any language around it. */
export const unquote = (typed: string): string | undefined => tidy(typed.trim().replace(QUOTED, '$1'));
