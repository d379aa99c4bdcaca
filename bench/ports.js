import { once } from 'node:events';
import { createServer } from 'node:net';

// The system gives higher ports to outgoing connections. Under load, such a connection can take a port that was free a
// moment ago, before the server that was meant to get the port has started.
const [LOWEST, COUNT] = [20_000, 12_000];
let turn = Math.floor(Math.random() * COUNT);

export async function unusedPort() {
  for (;;) {
    const port = LOWEST + (turn++ % COUNT);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}
