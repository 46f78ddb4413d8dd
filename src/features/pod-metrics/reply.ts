import type { OutgoingHttpHeaders } from 'node:http';
import { ApiError } from '../../base/clients/kubernetes.ts';

export interface Reply {
  readonly status: number;
  readonly body: object;
  readonly headers?: OutgoingHttpHeaders | undefined;
}

const REASONS = {
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'NotFound',
  405: 'MethodNotAllowed',
  429: 'TooManyRequests',
  503: 'ServiceUnavailable',
} as const;

/** The same error as the API server's own refusals, which are passed on too. */
export function refusal(status: keyof typeof REASONS, message: string): ApiError {
  return new ApiError(status, { reason: REASONS[status], message });
}
