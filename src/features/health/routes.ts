import { SECOND } from '../../base/time.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

/** Has the daemon take a fresh look at what it otherwise polls slowly. A daemon of release 0.1 lacks it. */
export const look = route({
  method: 'POST',
  path: '/v1/health/look',
  local: true,
  request: nothing,
  answer: nothing,
  timeout: SECOND,
});

export const rereadMaintenance = route({
  method: 'POST',
  path: '/v1/maintenance',
  local: true,
  request: nothing,
  answer: nothing,
});
