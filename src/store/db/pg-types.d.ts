declare module 'pg-types/lib/textParsers.js' {
  export function init(register: (oid: number, parser: (text: string) => unknown) => void): void;
}
