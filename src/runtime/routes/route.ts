import type { X509Certificate } from 'node:crypto';
import type * as z from 'zod';
import type { Member } from '../members.ts';

/** Who may call over the network. Each of the first three takes in those before it. */
export type Audience = 'servers' | 'members' | 'anyone' | 'admins';

/** What a caller shows to be taken for an admin. Nothing in it has been checked, except that it has the certificate's key. */
export interface Credential {
  readonly certificate: X509Certificate | undefined;
  readonly token: string | undefined;
  readonly address: string;
}

export interface Admin {
  /** As Kubernetes names it. */
  readonly user: string;
  /** Whether the API vouched for it just now. */
  readonly apiAnswers: boolean;
  readonly looksOnly: boolean;
}

/** One thing that a daemon can be asked. Its handler and its callers both come from this. */
export interface Route<Request extends z.ZodType = z.ZodType, Answer extends z.ZodType = z.ZodType> {
  readonly method: 'GET' | 'POST';
  readonly path: string;
  /** Left out for a route that the network does not reach. */
  readonly allow?: Audience;
  /** Whether root may call it on the node's own socket. */
  readonly local?: boolean;
  /** Which daemons serve it. By default, all. */
  readonly on?: 'servers';
  /** The body of a POST, or the query of a GET. A field that one release adds must be optional for the next. */
  readonly request: Request;
  readonly answer: Answer;
  /** How long a caller waits. Five seconds by default. */
  readonly timeout?: number;
}

export function route<Request extends z.ZodType, Answer extends z.ZodType>(
  declared: Route<Request, Answer>,
): Route<Request, Answer> {
  return declared;
}

export function isRoute(value: unknown): value is Route {
  return typeof value === 'object' && value !== null && 'method' in value && 'answer' in value;
}

export function nameOf({ method, path }: Route): string {
  return `${method} ${path}`;
}

/** What a handler knows of the one who asks. On the local socket that is root, with no address and no key. */
export interface Call {
  /** Aborts when the caller goes away. */
  readonly signal: AbortSignal;
  readonly remoteAddress: string;
  /** The key that the caller proved in the TLS handshake, whatever its certificate says. */
  readonly publicKey: string | undefined;
  /** The member that has this key. Over the network it is always set, unless the route allows anyone or admins. */
  readonly caller: Member | undefined;
  /** Set on a route for admins. */
  readonly admin?: Admin;
}

/** A type with nothing in it open to change, so that a handler may answer with values that it shares. */
export type Frozen<T> = T extends object ? { readonly [Key in keyof T]: Frozen<T[Key]> } : T;

export interface Handler {
  readonly route: Route;
  /** `request` has passed the route's schema. */
  readonly handle: (request: unknown, call: Call) => Promise<unknown>;
}

/** The result is sent as JSON. A Failure that it throws is thrown again at the caller, with its fix. */
export function handle<Request extends z.ZodType, Answer extends z.ZodType>(
  route: Route<Request, Answer>,
  handler: (request: z.output<Request>, call: Call) => Promise<Frozen<z.input<Answer>>>,
): Handler {
  return { route, handle: handler as Handler['handle'] };
}
