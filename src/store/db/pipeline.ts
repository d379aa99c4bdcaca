import pg from 'pg';

/** The parts of pg's Query that its types leave out. */
interface QueryInternals {
  submit(connection: pg.Connection): Error | null;
  handleCommandComplete(message: unknown, connection: pg.Connection): void;
}
const Query = pg.Query as unknown as new (config: object) => QueryInternals;

class QueryAfter extends Query {
  readonly #before: string[];
  #unanswered: number;

  constructor(before: string[], config: object) {
    super(config);
    this.#before = before;
    this.#unanswered = before.length;
  }

  override submit(connection: pg.Connection): Error | null {
    connection.stream.cork();
    try {
      for (const text of this.#before) {
        connection.parse({ text, name: '', types: [] }, true);
        connection.bind({}, true);
        connection.execute({}, true);
      }
      return super.submit(connection);
    } finally {
      connection.stream.uncork();
    }
  }

  override handleCommandComplete(message: unknown, connection: pg.Connection): void {
    if (this.#unanswered > 0) this.#unanswered--;
    else super.handleCommandComplete(message, connection);
  }
}

/**
 * Sends statements that return no rows, and then a query, in one round trip. They share one Sync, so if one fails the
 * server skips the rest. The query goes unnamed, and by the extended protocol even without values.
 */
export function queryAfter(
  client: pg.ClientBase,
  before: string[],
  { text, values, types, rowMode }: pg.QueryConfig & { rowMode?: string },
): Promise<pg.QueryResult> {
  // pg checks this too, but only after the first statements are written.
  if (values != null && !Array.isArray(values)) throw new TypeError("A query's values must be an array.");
  return new Promise<pg.QueryResult>((resolve, reject) => {
    const callback = (error: Error | null, result: pg.QueryResult) => (error ? reject(error) : resolve(result));
    client.query(new QueryAfter(before, { text, values, types, rowMode, queryMode: 'extended', callback }));
  }).catch((error) => {
    // So that the stack leads to the caller, not to the socket.
    Error.captureStackTrace(error);
    throw error;
  });
}
