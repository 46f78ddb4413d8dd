import { check, type Flaw, type Judgement, unknown } from './judgement.ts';
import type { Observation } from './observation.ts';

export function judgePodTraffic({ members }: Observation): Judgement {
  // A host that does not answer is reported once, above, and not again by every node that tried it.
  const silent = new Set(members.filter(({ report }) => !report.value).map(({ member }) => member.name));
  const problems: Flaw[] = [];
  let tried = 0;
  let failed = 0;
  for (const { member, targets, report } of members.filter(({ report }) => report.value)) {
    const unreachable = (report.value?.unreachable ?? []).filter(({ node }) => !silent.has(node));
    tried += targets.filter(({ node }) => !silent.has(node)).length;
    const tooLarge = report.value?.tooLarge ?? [];
    failed += unreachable.length + tooLarge.length;
    if (unreachable.length > 0) {
      const where = unreachable.map(({ node, address }) => `${address} on ${node}`).join(', ');
      problems.push({ node: member.name, message: `it cannot reach ${where}` });
    }
    if (tooLarge.length > 0) {
      const where = tooLarge.map(({ node }) => node).join(', ');
      problems.push({
        node: member.name,
        message: `full-size packets (${tooLarge[0]?.mtu} bytes) do not reach ${where}, though small ones do`,
        fix: "Give every node's interface an MTU that the network between them carries. The tunnel's MTU follows it.",
      });
    }
  }
  if (tried === 0) {
    return unknown('pod-traffic', 'there is no pod address to try');
  }
  return check('pod-traffic', `${tried - failed} of ${tried} paths work`, problems);
}

/** Whether a node has this part of holdfast's switched off. */
export function isOff(addOn: string, { members }: Observation): boolean {
  return members.some(({ report }) => report.value?.addOns?.some(({ id, state }) => id === addOn && state === 'off'));
}

function adviceOnServices(observation: Observation): string {
  if (isOff('service-proxy', observation)) {
    return 'kubeProxy.enabled is false. Install its replacement, such as Cilium, or see why that does not serve this node.';
  }
  return isOff('dns', observation)
    ? 'dns.enabled is false. Install another DNS server, behind a Service that has that address.'
    : 'If the API and DNS pods are well, look for a firewall rule, and read "holdfast logs kube-proxy" there.';
}

export function judgeServices(observation: Observation): Judgement {
  const { members, dnsIsGuarded } = observation;
  const tried = members.filter(({ report }) => report.value?.services);
  if (tried.length === 0) {
    return members.some(({ report }) => report.value)
      ? check('services', 'not tried, since the daemons are of an earlier release', [])
      : unknown('services', 'no daemon answers');
  }
  const fix = adviceOnServices(observation);
  const problems = tried.flatMap(({ member, report }): Flaw[] => {
    const failures = (report.value?.services ?? []).filter(
      (text) => !(dnsIsGuarded && text.startsWith('it cannot resolve')),
    );
    return failures.length > 0 ? [{ node: member.name, message: failures.join('; '), fix }] : [];
  });
  const names = dnsIsGuarded
    ? '; no name was tried, since a NetworkPolicy guards the DNS pods'
    : ' and resolve its name';
  const summary = `${tried.length - problems.length} of ${tried.length} nodes reach a Service${names}`;
  return check('services', summary, problems);
}
