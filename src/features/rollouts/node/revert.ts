import { Failure, messageOf } from '../../../base/errors.ts';
import { unitAt } from '../config/entries.ts';
import { Disk } from './disk.ts';
import { keepArguments } from './grub.ts';
import type { Host } from './host.ts';
import { planSettings } from './plan.ts';
import { setEditsAside } from './set-aside.ts';
import { type Act, sysctlActs, tryAll, writingActs } from './settle.ts';
import { type Ledger, openStores, readUpdateState } from './state.ts';
import { system } from './system.ts';

type Machine = Pick<Host, 'disk' | 'system' | 'stores'>;

function thisMachine(): Machine {
  return { disk: new Disk(), system, stores: openStores() };
}

/** What was there before holdfast, for all that the last update or an unfinished one may have touched. */
async function readOriginals({ stores }: Machine): Promise<{ ledger: Ledger; kernelArguments: boolean }> {
  const { applied, ledger } = await readUpdateState(stores);
  const plan = (await stores.journal.read())?.intent.plan;
  const [done, pending] = [ledger.originals, plan?.ledger.originals];
  const originals = {
    files: { ...pending?.files, ...done.files },
    enabled: { ...pending?.enabled, ...done.enabled },
    sysctls: { ...pending?.sysctls, ...done.sysctls },
  };
  return {
    ledger: { originals, keyFiles: [...ledger.keyFiles, ...(plan?.ledger.keyFiles ?? [])] },
    kernelArguments: Boolean(applied.host.kernelArguments ?? plan?.after.kernelArguments),
  };
}

/** What `revertMachineConfig` would do, a line for each thing. */
export async function listMachineConfigChanges(machine: Machine = thisMachine()): Promise<string[]> {
  const { ledger, kernelArguments } = await readOriginals(machine);
  const { files, enabled, sysctls } = ledger.originals;
  const fate = (path: string): string => {
    if (ledger.keyFiles.includes(path)) {
      return "holdfast's keys are removed";
    }
    return files[path]?.type === 'absent' ? 'removed' : 'put back as it was';
  };
  return [
    ...Object.keys(files).map((path) => `${path} (${fate(path)})`),
    ...Object.entries(enabled).map(([unit, was]) => `${unit} (${was ? 'enabled' : 'disabled'}, as it was)`),
    ...Object.entries(sysctls).map(([key, was]) => `sysctl ${key} (set back to ${was})`),
    ...(kernelArguments ? ['kernel arguments (gone from the next boot)'] : []),
  ];
}

/** Undoes all that MachineConfigs did to this host. It needs no API, is safe to repeat, and expects the daemon stopped. */
export async function revertMachineConfig(machine: Machine = thisMachine()): Promise<void> {
  const { ledger, kernelArguments } = await readOriginals(machine);
  const { before, after } = await planSettings(machine, ledger, {});
  const { applied } = await readUpdateState(machine.stores);
  await setEditsAside(machine.disk, applied.host, before.files);
  const ownUnits = Object.entries(after.files).flatMap(([path, { type }]) => {
    const unit = unitAt(path);
    return type === 'absent' && unit && path.endsWith(`/${unit}`) && !unit.includes('@.') ? [unit] : [];
  });
  const purpose = { because: 'the node is reset', requestedBy: 'holdfast', signal: new AbortController().signal };
  const acts: Act[] = [
    () => machine.system.setGuard(false),
    () => machine.system.stop(ownUnits, purpose),
    ...writingActs(machine, after),
    ...sysctlActs(machine, after),
    ...(kernelArguments ? [() => keepArguments(machine, [])] : []),
  ];
  const errors = await tryAll(acts);
  if (errors.length > 0) {
    throw new Failure(`cannot undo all that MachineConfigs changed: ${errors.map(messageOf).join('; ')}`);
  }
  await machine.stores.journal.remove();
  await machine.stores.state.remove();
}
