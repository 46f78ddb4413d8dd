import { LATCH_UNIT } from './latch.ts';
import { DELETION } from './tables.ts';
import { VIEW_PATH } from './view.ts';

/** For the shell, once the daemon of 0.1 has taken over. It knows nothing of the rules, which would close every new pod. */
export const FORGET_POLICIES: string = `systemctl stop ${LATCH_UNIT}; nft '${DELETION.join('; ')}'; rm -f ${VIEW_PATH}`;
