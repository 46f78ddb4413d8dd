import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

/** Tells a member that its Node was deleted and has been made again. */
export const nodeRemade = route({
  method: 'POST',
  path: '/v1/node-remade',
  allow: 'servers',
  request: nothing,
  answer: nothing,
});
