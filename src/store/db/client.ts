import pg from 'pg';
import { init as listTextParsers } from 'pg-types/lib/textParsers.js';

const parsers = new Map<number, (text: string) => unknown>();
listTextParsers((oid, parser) => parsers.set(oid, parser));

/** pg's own parsers, as they are before an app calls `pg.types.setTypeParser`. */
const INBOX_TYPES = { getTypeParser: (oid: number) => parsers.get(oid) ?? String } as pg.CustomTypesConfig;

/** The parsers as the app has set them. A handler's query asks for them with `types: APP_TYPES`. */
export const APP_TYPES: pg.CustomTypesConfig = pg.types;

/** A connection whose results mean the same whatever the app or the database has set. */
export class InboxClient extends pg.Client {
  declare readonly readyForQuery: boolean;
  #hasIsoDates = true;

  constructor(config?: pg.ClientConfig) {
    // A pool hides the password from a spread.
    super({ ...config, password: config?.password, types: INBOX_TYPES });
    // A broken connection already fails its query. Without a listener, the error would also end the process.
    this.on('error', () => {});
    this.connection.on('parameterStatus', ({ parameterName, parameterValue }) => {
      if (parameterName === 'DateStyle') this.#hasIsoDates = parameterValue.startsWith('ISO');
    });
  }

  // biome-ignore lint/suspicious/noExplicitAny: it stands for all of pg's overloads.
  override query(config: any, values?: any, callback?: any): any {
    // pg reads only ISO dates, and returns null for other styles. Each `reset all` restores the database's style, so
    // setting the style once is not enough. Plain 'ISO' keeps the database's order of day and month for input.
    if (!this.#hasIsoDates && this.readyForQuery && this.getTransactionStatus() === 'I') {
      super.query(`set datestyle = 'ISO'`).catch(() => {});
    }
    return super.query(config, values, callback);
  }
}
