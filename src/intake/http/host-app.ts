// The ways in which a user's own app gives requests to the inbox.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { UserError } from '../../runtime/user-error.js';
import { type Answer, BROKEN, NOT_FOUND, STOPPING } from '../answers.js';
import type { Intake } from '../intake.js';
import { answerFetch } from './fetch.js';
import { answerAndDiscard, fromNode } from './node.js';
import { addressReader } from './paths.js';
import { type HttpRequest, pathOf } from './request.js';
import { hideToken, pathShown, refuseWrongPath, takeDelivery } from './routes.js';

/** A request handler of `node:http`. With `next`, it is also middleware for Express and similar frameworks. */
export type NodeHandler = (request: IncomingMessage, response: ServerResponse, next?: () => void) => void;

interface HostAppOptions {
  /** Returns nothing until the inbox has started. */
  intake(): Intake | undefined;
  /** The sources that the app has named. The app may have routes of its own under the other built-in names. */
  sources: string[];
  /** False for a worker, which takes no deliveries. */
  receives: boolean;
}

export function createHostAppHandlers({ intake, sources, receives }: HostAppOptions) {
  const addressOf = addressReader(sources);

  /** For a request that no other route can take. The rules are those of the inbox's own port. */
  function answerAny(request: HttpRequest): Answer | Promise<Answer> {
    if (!receives) return NOT_FOUND;
    const started = intake();
    const address = (started?.addressOf ?? addressOf)(pathOf(request.url));
    if (started) return takeDelivery(started, request, address) ?? refuseWrongPath(started, request) ?? NOT_FOUND;
    if (address) hideToken(address);
    return STOPPING;
  }

  /** For middleware: takes only `/webhooks/<source>`. `url` is the part after the path at which it is mounted. */
  function answerOwn(
    request: HttpRequest,
    url: string,
    response: ServerResponse,
  ): Answer | Promise<Answer> | undefined {
    if (!receives) return undefined;
    const started = intake();
    const found = addressOf(pathOf(url));
    const address = found?.usual ? found : undefined;
    if (!started) return address && answerAny(request);
    const answer = takeDelivery(started, request, address);
    if (!answer && request.method === 'POST' && /webhook/i.test(pathOf(url))) {
      const path = pathShown(started, request);
      response.once('finish', () => response.statusCode === 404 && started.wrongPaths.add(path, request));
    }
    return answer;
  }

  // It returns no promise. Fastify would take a promise from a hook as a second call of `next`.
  const router: NodeHandler = (incoming, response, next) => {
    if (typeof response?.writeHead !== 'function') {
      throw new UserError(
        "inbox.router takes Node's own request and response. In Fastify, those are request.raw and reply.raw. " +
          'For a Fetch Request, call inbox.fetch(request).',
      );
    }
    const request = fromNode(incoming);
    const answer = next ? answerOwn(request, incoming.url ?? '', response) : answerAny(request);
    if (!answer) return void next?.();
    Promise.resolve(answer)
      .then((ready) => answerAndDiscard(incoming, response, ready))
      .catch(() => answerAndDiscard(incoming, response, BROKEN));
  };

  async function fetch(request: Request): Promise<Response> {
    if (typeof request?.headers?.get !== 'function') {
      throw new UserError(
        'inbox.fetch takes a Fetch Request. In Hono, that is c.req.raw. ' +
          "For Node's own request, call inbox.router(request, response).",
      );
    }
    return answerFetch(request, answerAny);
  }

  return { router, fetch };
}
