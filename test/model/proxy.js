import { connect, createServer } from 'node:net';
import { listenOnLoopback } from '../support/net.js';

const READY_FOR_QUERY = Buffer.from('Z\0\0\0\x05');

/** The SQL of a chunk that starts with a Query message, or with the Parse message of an unnamed statement. */
function textOf(chunk) {
  const start = { Q: 5, P: 6 }[String.fromCharCode(chunk[0])];
  return start && chunk.toString('latin1', start, chunk.indexOf(0, start));
}

/**
 * Stands between one replica and Postgres. When Postgres has run a statement, and before the replica hears of it,
 * it calls `onAnswer({ text, wasInTransaction, inTransaction, lose })`.
 * `lose()` breaks the connection in place of the answer.
 */
export async function startStatementProxy(url, onAnswer) {
  const target = new URL(url);
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: target.hostname, port: target.port || 5432, noDelay: true });
    let text;
    let inTransaction = false;
    client.on('data', (chunk) => {
      text ??= textOf(chunk);
      upstream.write(chunk);
    });
    upstream.on('data', (chunk) => {
      if (chunk.subarray(-6, -1).equals(READY_FOR_QUERY)) {
        const wasInTransaction = inTransaction;
        inTransaction = chunk.at(-1) !== 'I'.charCodeAt(0);
        if (text) onAnswer({ text, wasInTransaction, inTransaction, lose: () => client.destroy() });
        text = undefined;
      }
      if (!client.destroyed) client.write(chunk);
    });
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(socket);
      socket.on('error', () => {}).on('close', () => sockets.delete(socket) && other.end());
    }
  });
  const proxied = new URL(url);
  proxied.hostname = '127.0.0.1';
  proxied.port = await listenOnLoopback(server);
  return {
    url: proxied.href,
    close() {
      for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
}
