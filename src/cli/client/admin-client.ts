import type { Sent } from '../../admin/sent.js';
import { NOT_FOUND } from '../../intake/answers.js';
import { localUrl } from '../../runtime/listen.js';
import { UserError } from '../../runtime/user-error.js';
import { printable } from '../../telemetry/printable.js';
import { adminTokenOf } from '../project/secrets.js';
import { loadSettings } from '../project/settings.js';
import { request } from './request.js';

export class ApiError extends UserError {
  constructor(
    readonly code: string,
    message: string,
    readonly changed?: 'no' | 'unknown',
  ) {
    super(message);
  }
}

const WHERE_THE_API_IS =
  "ADMIN_URL must be the admin port, or the public address with the service's ADMIN_PATH, as in https://hooks.example.com/admin.";

type Query = Record<string, string | undefined>;

function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return `${path}?${new URLSearchParams(given)}`;
}

export class AdminClient {
  readonly #url: string;
  readonly #token: string;

  constructor(url?: string) {
    const settings = loadSettings();
    const token = adminTokenOf(settings);
    if (!token)
      throw new UserError(
        "ADMIN_TOKEN is not set. Set it to your token of any level, or run this in the service's folder.",
      );
    if (url && !/^https?:\/\/./i.test(url)) throw new UserError('--admin-url must be like http://127.0.0.1:3001.');
    this.#token = token;
    this.#url = (url ?? settings.adminUrl ?? localUrl(settings.adminHost, settings.adminPort)).replace(/\/$/, '');
  }

  async #call(path: string, init: RequestInit = {}): Promise<Response> {
    const headers = { authorization: `Bearer ${this.#token}`, 'content-type': 'application/json' };
    const response = await request(`${this.#url}/api${path}`, { ...init, headers }, 'ADMIN_URL');
    if (response.ok) return response;
    const { error } = (await response.json().catch(() => ({}))) as { error?: ApiError };
    if (response.status === 401 && error) throw new UserError(`The service refused ADMIN_TOKEN. ${error.message}`);
    const isPublicPort = JSON.stringify({ error }) === NOT_FOUND.body;
    if (error?.message && !isPublicPort) throw new ApiError(error.code ?? 'unknown', error.message, error.changed);
    const location = response.headers.get('location');
    const answer = `answered ${response.status}${location ? `, a redirect to ${printable(location)}` : ''}`;
    throw new ApiError(
      'unknown',
      `${this.#url} ${isPublicPort ? 'is the public port of the service' : answer}.\n${WHERE_THE_API_IS}`,
    );
  }

  async get<Result>(path: string, query: Query = {}): Promise<Sent<Result>> {
    return (await this.#call(withQuery(path, query))).json() as Promise<Sent<Result>>;
  }

  /** For an answer that may take any time. */
  async stream(path: string, query: Query): Promise<AsyncIterable<Uint8Array>> {
    return (await this.#call(withQuery(path, query), { signal: null })).body as AsyncIterable<Uint8Array>;
  }

  async post<Result>(path: string, body: object = {}): Promise<Sent<Result>> {
    return (await this.#call(path, { method: 'POST', body: JSON.stringify(body) })).json() as Promise<Sent<Result>>;
  }

  async bytes(path: string): Promise<Buffer> {
    return Buffer.from(await (await this.#call(path)).arrayBuffer());
  }
}
