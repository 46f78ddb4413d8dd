import * as z from 'zod';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { programSwitch } from './program-switch.ts';
import { packRelease, RELEASE_PATH } from './releases.ts';
import { PREPARE_PATH, VERSIONS_PATH } from './survey.ts';
import { removingOldVersions } from './tidy.ts';

export async function start(context: NodeContext): Promise<Part> {
  const { current, prepare } = programSwitch(context);
  const request = z.object({ versions: z.record(z.string(), z.string()) });
  return {
    tasks: [removingOldVersions(context)],
    peer: [
      { method: 'GET', path: VERSIONS_PATH, allow: 'servers', handle: current },
      {
        method: 'POST',
        path: PREPARE_PATH,
        allow: 'servers',
        handle: ({ body, signal }) => prepare(request.parse(body).versions, signal).then(current),
      },
      {
        method: 'GET',
        path: RELEASE_PATH,
        allow: 'members',
        handle: ({ query }) => packRelease(query.get('name') ?? ''),
      },
    ],
  };
}
