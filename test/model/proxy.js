import { connect, createServer } from 'node:net';
import { listenOnLoopback } from '../support/net.js';

const READY_FOR_QUERY = Buffer.from('Z\0\0\0\x05');

/** The SQL of a chunk's Query message, or of the Parse messages of its unnamed statements. */
function textOf(chunk) {
  if (!'QP'.includes(String.fromCharCode(chunk[0]))) return undefined;
  const statements = [];
  for (let at = 0; at + 5 < chunk.length; at += 1 + chunk.readUInt32BE(at + 1)) {
    const offset = { Q: 5, P: 6 }[String.fromCharCode(chunk[at])];
    if (offset) statements.push(chunk.toString('latin1', at + offset, chunk.indexOf(0, at + offset)));
  }
  return statements.join('; ');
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
