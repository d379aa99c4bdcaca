// Schemes for senders that do not sign. Each request carries the secret itself, which is called a token.
import {
  checkSchemeArguments,
  type Headers,
  missing,
  type SignatureScheme,
  TOKEN_RULES,
  type TokenRules,
} from './signature.js';

const PRINTABLE = { pattern: /^[ -~]+$/, rule: 'goes in a header, so it can hold only printable ASCII characters' };

/** `read` is never asked for a signature. It reads the header, because `doctor` learns the header's name from that. */
function inHeader(rules: TokenRules & Required<Pick<TokenRules, 'header'>>): SignatureScheme {
  const { name } = rules.header;
  const read = (headers: Headers) =>
    headers[name]
      ? { problem: 'scheme' as const, message: `The ${name} header holds a token, and not a signature.` }
      : missing(name);
  return { read, ...{ [TOKEN_RULES]: rules } };
}

/**
 * The scheme of a sender that sends a fixed token in a header. The variable in `secretEnv` holds that token, of at least
 * 32 characters. The header may have `Bearer ` before the token. Whoever sees the header can post any body.
 *
 * @param header The header's name, in any case.
 * @example
 * signature: headerToken('x-api-key')
 */
export function headerToken(header: string, ...more: never[]): SignatureScheme {
  checkSchemeArguments('headerToken', [header, ...more], 'x-api-key');
  return inHeader({
    characters: PRINTABLE,
    header: {
      name: header.toLowerCase(),
      tokensIn: (value) => [value, value.replace(/^bearer +/i, '')],
      write: (token) => token,
    },
  });
}

const passwordOf = (credentials: string) => credentials.slice(credentials.indexOf(':') + 1);

/**
 * The scheme of a sender that uses HTTP Basic authentication. The variable in `secretEnv` holds `user:password`, or only
 * the password to accept any user name. The password has at least 32 characters. Whoever sees it can post any body.
 *
 * @example
 * signature: basicAuth()
 */
export function basicAuth(...more: never[]): SignatureScheme {
  checkSchemeArguments('basicAuth', more);
  return inHeader({
    characters: PRINTABLE,
    passwordOf,
    header: {
      name: 'authorization',
      // Some HTTP clients send their password only after they have been asked for it.
      challenge: 'Basic realm="webhooks"',
      tokensIn(value) {
        const credentials = Buffer.from(/^basic +(\S+)$/i.exec(value)?.[1] ?? '', 'base64').toString();
        return credentials.includes(':') ? [credentials, passwordOf(credentials)] : [];
      },
      write: (token) => `Basic ${btoa(token.includes(':') ? token : `webhook:${token}`)}`,
    },
  });
}
