// What keeps pods closed while the tables of policies are gone. Just before each of their hooks it marks a pod's packet,
// they take the mark off, and just after it drops what still has it. Its own tables belong to a process, so no flush takes them.
import { runCommand } from '../../base/command.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { MINUTE, monotonic } from '../../base/time.ts';
import { stopUnits } from '../../runtime/units.ts';
import { BRIDGE, TUNNEL } from '../pod-network/plan.ts';

const NAME = 'holdfast-latch';
export const LATCH_UNIT: string = `${NAME}.service`;
/** systemd keeps it for as long as the unit runs. */
const FOLDER = `/run/${NAME}`;
/** A latch outlives an upgrade, so later releases must take off the same bit. */
const MARK = 0x1000_0000;

export const HOOKS = {
  forward: { family: 'inet', priority: 10, packets: [`iifname "${BRIDGE}"`, `oifname { "${BRIDGE}", "${TUNNEL}" }`] },
  input: { family: 'inet', priority: 10, packets: [`iifname "${BRIDGE}"`] },
  // What could cross the bridge without coming to the hooks above.
  prerouting: { family: 'bridge', priority: -200, packets: ['iifname "veth*" ether type != { ip, arp }'] },
} as const;

/** The policy tables' rules that take the mark off at that hook. */
export function unlatching(hook: keyof typeof HOOKS): string[] {
  return HOOKS[hook].packets.map((packets) => `${packets} meta mark set meta mark & ${~MARK >>> 0}`);
}

const COMMANDS = [
  ...['inet', 'bridge'].map((family) => `add table ${family} ${NAME} { flags owner; }`),
  ...Object.entries(HOOKS).flatMap(([hook, { family, priority, packets }]) => {
    const chain = (name: string, offset: number, rules: readonly string[]): string[] => [
      `add chain ${family} ${NAME} ${name}-${hook} { type filter hook ${hook} priority ${priority + offset}; }`,
      ...rules.map((rule) => `add rule ${family} ${NAME} ${name}-${hook} ${rule}`),
    ];
    // Pods go on answering their node's probes.
    const exempt = hook === 'input' ? [`iifname "${BRIDGE}" ct direction reply accept`] : [];
    return [
      ...chain('before', -1, [...exempt, ...packets.map((each) => `${each} meta mark set meta mark | ${MARK}`)]),
      ...chain(
        'after',
        1,
        packets.map((each) => `meta mark & ${MARK} != 0 ${each} drop`),
      ),
    ];
  }),
];
export const LATCH_RULES: string = `${COMMANDS.join('; ')}\n`;

/**
 * An nft that makes the tables from its input in one transaction, and then sleeps on a pipe that never ends. They go when it does.
 * It has no semicolon, which systemd 252 stores in a form that it warns of at each reload.
 */
export function holderCommand(folder: string): string[] {
  const pipe = `${folder}/input`;
  return ['/bin/sh', '-c', `mkfifo -m 600 ${pipe} && exec 3<>${pipe} && cat >&3 && exec nft --interactive <&3`];
}

export function isLatched(): Promise<boolean> {
  return exists(FOLDER);
}

/** Runs the holder in a unit of its own, so that it outlives the daemon. */
export class Latch {
  #nextTry = 0;
  #quickStarts = 0;
  #startedAt = Number.NEGATIVE_INFINITY;

  /** Only once the policy tables are written. It never fails, since those work without it. */
  async keep(): Promise<void> {
    if (monotonic() < this.#nextTry || (await isLatched())) {
      return;
    }
    const properties = ['Type=exec', `RuntimeDirectory=${NAME}`, 'OOMScoreAdjust=-1000', 'DefaultDependencies=no'];
    this.#quickStarts = monotonic() - this.#startedAt < MINUTE ? this.#quickStarts + 1 : 0;
    this.#startedAt = monotonic();
    try {
      if (this.#quickStarts >= 3) {
        throw new Failure(`${LATCH_UNIT} keeps ending`);
      }
      // An interactive nft outlasts its errors, so they are looked for first.
      await runCommand(['nft', '--check', '-f', '-'], { input: LATCH_RULES });
      await runCommand([
        ...['systemd-run', '--quiet', '--collect', `--unit=${LATCH_UNIT}`],
        '--description=Keeps pods closed while the rules of network policies are gone',
        ...properties.map((property) => `--property=${property}`),
        `--property=StandardInputData=${Buffer.from(LATCH_RULES).toString('base64')}`,
        '--property=StandardInput=data',
        ...holderCommand(FOLDER),
      ]);
    } catch (error) {
      this.#nextTry = monotonic() + 10 * MINUTE;
      const cause = messageOf(error).split('\n')[0];
      log.warn(`a flush of nftables would open pods for some seconds, as it does before Linux 5.12: ${cause}`);
    }
  }
}

/** Before the policy tables go, or it would cut every pod off. */
export async function removeLatch(): Promise<void> {
  if (await isLatched()) {
    await stopUnits([LATCH_UNIT]);
  }
}
