import { ports } from '../../model/ports.ts';
import type { Program } from '../../model/program.ts';
import { releaseCommand } from '../../runtime/release.ts';
import { BALANCER_FILE } from './settings.ts';

export function programs(): Program[] {
  const health = `http://127.0.0.1:${ports.balancerStatus}/healthz`;
  const balancer: Program = {
    name: 'balancer',
    description: 'The Kubernetes API balancer on loopback',
    command: [...releaseCommand('balancer'), BALANCER_FILE],
    environment: {},
    files: {},
    service: { OOMScoreAdjust: '-999', LimitNOFILE: '1048576', MemoryMax: '512M' },
    needs: [],
    probe: { kind: 'http', live: health, ready: health },
  };
  return [balancer];
}
