import { once } from 'node:events';
import { connect } from 'node:net';
import type pg from 'pg';
import { within } from '../../runtime/async.js';
import { InboxClient } from './client.js';

const CANCEL_REQUEST = 80877102;
const CANCEL_MS = 500;

export interface ServerConfig extends pg.PoolConfig {
  requireChannelBinding?: boolean;
}

/** A connection to a real server, which leaves no query running there when it is closed. */
export class ServerClient extends InboxClient {
  declare readonly processID: number | null;
  declare readonly secretKey: number;
  declare readonly saslSession: { mechanism: string } | null;

  // pg reports a query's error before the server says that it is ready again.
  #hasJustFailed = false;

  constructor(config?: ServerConfig) {
    super(config);
    this.connection.on('errorMessage', () => (this.#hasJustFailed = true));
    this.connection.on('readyForQuery', () => (this.#hasJustFailed = false));
    if (config?.requireChannelBinding) this.#refuseOtherSignIns();
  }

  /** pg uses channel binding when it is offered, but cannot insist on it. */
  #refuseOtherSignIns(): void {
    let bound = false;
    const refuse = () => {
      this.connection.stream.destroy();
      this.connection.emit('error', new Error('channel_binding is require, but the server did not use it'));
    };
    this.connection
      .on('authenticationCleartextPassword', refuse)
      .on('authenticationMD5Password', refuse)
      .on('authenticationSASLFinal', () => (bound = this.saslSession?.mechanism === 'SCRAM-SHA-256-PLUS'))
      .on('authenticationOk', () => bound || refuse());
  }

  override end(callback?: (error: Error) => void): Promise<void> {
    const end = () => super.end(callback as () => void) as unknown as Promise<void>;
    const isRunning = !this.readyForQuery && !this.#hasJustFailed;
    if (!isRunning || this.processID === null || this.connection.stream.destroyed) return end();
    // The server notices a closed connection only when the query ends, which behind a lock may be never. The cancel
    // goes first because PgBouncer forgets a closed client. The pause keeps pg from sending what it has queued.
    this.connection.stream.pause();
    return this.#cancel(this.processID).then(() => {
      const ended = end();
      this.connection.stream.destroy();
      return ended;
    });
  }

  /** A cancel request needs no free connection slot. */
  async #cancel(processId: number): Promise<void> {
    const { host, port } = this;
    const request = Buffer.alloc(16);
    for (const [n, value] of [16, CANCEL_REQUEST, processId, this.secretKey].entries())
      request.writeInt32BE(value, n * 4);
    const socket = host.startsWith('/') ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, host);
    socket.on('error', () => {}).resume();
    socket.write(request);
    await within(CANCEL_MS, once(socket, 'close')).catch(() => {});
    socket.destroy();
  }
}
