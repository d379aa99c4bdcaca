import { once } from 'node:events';
import { connect } from 'node:net';
import type pg from 'pg';
import { within } from '../../runtime/async.js';
import { InboxClient } from './client.js';
import type { SignIn } from './sign-in.js';

const CANCEL_REQUEST = 80877102;
const CANCEL_MS = 500;

export interface ServerConfig extends pg.PoolConfig {
  /** If set, a server that asks to sign in another way is refused before any password is sent. */
  signIns?: SignIn[] | undefined;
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
    if (config?.signIns) this.#refuseOtherSignIns(config.signIns);
  }

  /** pg signs in however the server asks, and has no option to limit that. */
  #refuseOtherSignIns(allowed: SignIn[]): void {
    let used: SignIn = 'none';
    const refuseUnless = (ways: SignIn[]) => {
      if (ways.some((way) => allowed.includes(way))) return;
      this.connection.stream.destroy();
      const why = `the server's sign-in method is ${ways[0]}, which require_auth or channel_binding does not allow`;
      this.connection.emit('error', new Error(why));
    };
    const check = (way: SignIn) => {
      used = way;
      refuseUnless([way]);
    };
    this.connection
      .on('authenticationCleartextPassword', () => check('password'))
      .on('authenticationMD5Password', () => check('md5'))
      .on('authenticationSASL', () => refuseUnless(['scram-sha-256', 'scram-sha-256-plus']))
      // SCRAM counts only once the server has sent its proof. A server that skips the proof has used no method.
      .on('authenticationSASLFinal', () => check(this.saslSession?.mechanism.toLowerCase() as SignIn))
      .on('authenticationOk', () => refuseUnless([used]));
  }

  override end(callback?: (error: Error) => void): Promise<void> {
    const end = () => super.end(callback as () => void) as unknown as Promise<void>;
    const isRunning = !this.readyForQuery && !this.#hasJustFailed;
    if (!isRunning || this.processID === null || this.connection.stream.destroyed) return end();
    // The server notices a closed connection only when the query ends, which behind a lock may be never. So the
    // query is cancelled, and before the close, because PgBouncer forgets a closed client. The pause stops pg from sending
    // its next queued query.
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
