import { once } from 'node:events';
import { connect, createServer } from 'node:net';

export async function listenOnLoopback(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

export async function freePort() {
  const server = createServer();
  const port = await listenOnLoopback(server);
  await new Promise((closed) => server.close(closed));
  return port;
}

/** Stands between a client and the database at `url`. While `silent`, it drops every byte and closes nothing. */
export async function startProxy(url, { delayMs = 0 } = {}) {
  const target = new URL(url);
  const sockets = new Set();
  const links = [];
  const proxy = {
    silent: false,
    /** Silences for good the connections whose latest message had this text. */
    silenceSenderOf(text) {
      for (const link of links) link.silent ||= link.latest?.includes(text);
    },
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: target.hostname, port: target.port, noDelay: true });
    const link = { silent: false };
    links.push(link);
    client.on('data', (chunk) => (link.latest = chunk));
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      const pass = (action) => (delayMs ? setTimeout(action, delayMs) : action());
      sockets.add(from);
      from.on('data', (chunk) => proxy.silent || link.silent || pass(() => to.write(chunk)));
      from.on('close', () => proxy.silent || link.silent || pass(() => to.destroy()));
      from.on('error', () => {});
    }
  });
  const proxied = new URL(url);
  proxied.port = await listenOnLoopback(server);
  proxy.url = proxied.href;
  proxy.close = () => {
    for (const socket of sockets) socket.destroy();
    server.close();
  };
  return proxy;
}
