import { fromBase64 } from '../key-formats.js';
import { malformed, missing, type SignatureScheme } from '../signature.js';

const SHA256_BYTES = 32;

export const UNIX_TIME = /^\d{1,12}$/;

export const unixTime = (ms: number): string => String(Math.floor(ms / 1000));

export const hexDigests = (texts: string[]): Buffer[] =>
  texts.filter((text) => /^[0-9a-f]{64}$/i.test(text)).map((hex) => Buffer.from(hex, 'hex'));

export const base64Digests = (texts: (string | undefined)[], bytes = SHA256_BYTES): Buffer[] =>
  texts.map((text) => fromBase64(text ?? '')).filter(({ length }) => length === bytes);

/** What follows `label` in each of the fields that start with it. */
export const labelled = (fields: string[], label: string): string[] =>
  fields.filter((field) => field.startsWith(label)).map((field) => field.slice(label.length));

/** The time and the digests in one header, as in `t=…,v1=…`. The time and `joint` are signed ahead of the body. */
export function fieldsScheme(format: {
  header: string;
  time: string;
  digest: string;
  gap: string;
  joint: string;
}): SignatureScheme {
  const { header, time, digest, gap, joint } = format;
  return {
    read(headers) {
      if (!headers[header]) return missing(header);
      const fields = headers[header].split(gap).map((field) => field.trim());
      const [seconds = ''] = labelled(fields, time);
      const digests = hexDigests(labelled(fields, digest));
      if (!UNIX_TIME.test(seconds) || digests.length === 0)
        return malformed(header, `"${time}<seconds>${gap}${digest}<64 hex digits>"`);
      return { digests, prefix: seconds + joint, signedAt: Number(seconds) * 1000 };
    },
    write: (sign, { now }) => ({
      [header]: time + unixTime(now) + gap + digest + sign(unixTime(now) + joint).toString('hex'),
    }),
  };
}

/** `v0:<time>:` is signed ahead of the body, and the time has a header of its own. */
export function v0Scheme(header: string, timeHeader: string, label: string): SignatureScheme {
  return {
    read(headers) {
      const { [header]: value, [timeHeader]: seconds } = headers;
      if (!value) return missing(header);
      if (!seconds) return missing(timeHeader);
      if (!UNIX_TIME.test(seconds)) return malformed(timeHeader, 'a Unix time in seconds');
      const digests = hexDigests(labelled([value], label));
      if (digests.length === 0) return malformed(header, `"${label}<64 hex digits>"`);
      return { digests, prefix: `v0:${seconds}:`, signedAt: Number(seconds) * 1000 };
    },
    write: (sign, { now }) => ({
      [header]: label + sign(`v0:${unixTime(now)}:`).toString('hex'),
      [timeHeader]: unixTime(now),
    }),
  };
}
