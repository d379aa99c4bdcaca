import pg from 'pg';

/** The parts of pg's Query that its types leave out. */
interface QueryInternals {
  submit(connection: pg.Connection): Error | null;
  handleCommandComplete(message: unknown, connection: pg.Connection): void;
}
const Query = pg.Query as unknown as new (config: object) => QueryInternals;

function sendWithoutRows(connection: pg.Connection, statements: string[]): void {
  for (const text of statements) {
    connection.parse({ text, name: '', types: [] }, true);
    connection.bind({}, true);
    connection.execute({}, true);
  }
}

class QueryBetween extends Query {
  readonly #before: string[];
  readonly #after: string[];
  #answered = 0;

  constructor(before: string[], config: object, after: string[]) {
    super(config);
    this.#before = before;
    this.#after = after;
  }

  override submit(connection: pg.Connection): Error | null {
    connection.stream.cork();
    try {
      sendWithoutRows(connection, this.#before);
      return super.submit(connection);
    } finally {
      connection.stream.uncork();
    }
  }

  /** pg calls this to send the query's Execute and the Sync. */
  _getRows(connection: pg.Connection): void {
    connection.execute({}, true);
    sendWithoutRows(connection, this.#after);
    connection.sync();
  }

  override handleCommandComplete(message: unknown, connection: pg.Connection): void {
    if (this.#answered++ === this.#before.length) super.handleCommandComplete(message, connection);
  }
}

/**
 * Sends a query between statements that return no rows, in one round trip. They share one Sync, so if one fails the
 * server skips the rest. The query goes unnamed, and by the extended protocol even without values.
 */
export function queryBetween(
  client: pg.ClientBase,
  before: string[],
  { text, values, types, rowMode }: pg.QueryConfig & { rowMode?: string },
  after: string[] = [],
): Promise<pg.QueryResult> {
  // pg checks this too, but only after the first statements are written.
  if (values != null && !Array.isArray(values)) throw new TypeError("A query's values must be an array.");
  return new Promise<pg.QueryResult>((resolve, reject) => {
    const callback = (error: Error | null, result: pg.QueryResult) => (error ? reject(error) : resolve(result));
    client.query(new QueryBetween(before, { text, values, types, rowMode, queryMode: 'extended', callback }, after));
  }).catch((error) => {
    // So that the stack leads to the caller, not to the socket.
    Error.captureStackTrace(error);
    throw error;
  });
}
