import { once } from 'node:events';
import type { Server } from 'node:http';
import { Server as HttpsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { within } from './async.js';
import { messageOf, UserError } from './user-error.js';

/** The URL at which this machine reaches a server of its own. */
export function localUrl(host: string | undefined, port: number, secure = false): string {
  const name = !host || host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return `${secure ? 'https' : 'http'}://${name.includes(':') ? `[${name}]` : name}:${port}`;
}

/** `setting` is the one to change if the port cannot be had. Returns the server's URL. */
export async function listen(server: Server, host: string | undefined, port: number, setting: string): Promise<string> {
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  } catch (error) {
    throw new UserError(
      `Cannot listen on port ${port}: ${messageOf(error)}\nStop what is using it, or set another ${setting}.`,
    );
  }
  return localUrl(host, (server.address() as AddressInfo).port, server instanceof HttpsServer);
}

export async function closeServer(server: Server): Promise<void> {
  await within(500, new Promise((closed) => server.close(closed)));
  server.closeAllConnections();
}
