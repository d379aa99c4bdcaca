import { localUrl } from '../../runtime/listen.js';
import { UserError } from '../../runtime/user-error.js';
import { adminTokenOf } from '../project/secrets.js';
import { loadSettings } from '../project/settings.js';
import { request } from './request.js';

export class ApiError extends UserError {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** What a value becomes on its way through JSON. */
export type Sent<Value> = Value extends Date
  ? string
  : Value extends object
    ? { [Key in keyof Value]: Sent<Value[Key]> }
    : Value;

export class AdminClient {
  readonly #url: string;
  readonly #token: string;

  constructor() {
    const settings = loadSettings();
    const token = adminTokenOf(settings);
    if (!token)
      throw new UserError(
        "ADMIN_TOKEN is not set. Set it to the service's token, or run this in the service's folder.",
      );
    this.#token = token;
    this.#url = (settings.adminUrl ?? localUrl(settings.adminHost, settings.adminPort)).replace(/\/$/, '');
  }

  async #call(path: string, init: RequestInit = {}): Promise<Response> {
    const headers = { authorization: `Bearer ${this.#token}`, 'content-type': 'application/json' };
    const response = await request(`${this.#url}/api${path}`, { ...init, headers }, 'ADMIN_URL');
    if (response.ok) return response;
    const { error } = (await response.json().catch(() => ({}))) as { error?: { code: string; message: string } };
    if (response.status === 401 && error) throw new UserError(`The service refused ADMIN_TOKEN. ${error.message}`);
    throw new ApiError(
      error?.code ?? 'unknown',
      error?.message ?? `${this.#url} answered ${response.status}. Is it the admin port?`,
    );
  }

  async get<Result>(path: string, query: Record<string, string | undefined> = {}): Promise<Sent<Result>> {
    const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
    return (await this.#call(`${path}?${new URLSearchParams(given)}`)).json() as Promise<Sent<Result>>;
  }

  async post<Result>(path: string, body: object = {}): Promise<Sent<Result>> {
    return (await this.#call(path, { method: 'POST', body: JSON.stringify(body) })).json() as Promise<Sent<Result>>;
  }

  async bytes(path: string): Promise<Buffer> {
    return Buffer.from(await (await this.#call(path)).arrayBuffer());
  }
}
