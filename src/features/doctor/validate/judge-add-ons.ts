import { check, type Flaw, type Judgement } from './judgement.ts';
import type { Observation } from './observation.ts';

/** One check for each part that serves applications. A server's summary stands for the cluster. */
export function judgeAddOns({ members }: Observation): Judgement[] {
  const reported = members
    .toSorted((one, other) => one.member.role.localeCompare(other.member.role))
    .flatMap(({ member, report }) =>
      (report.value?.addOns ?? []).map((addOn) => ({ ...addOn, node: member.name, problems: report.value?.problems })),
    );
  const firsts = reported.filter(({ id }, index) => reported.findIndex((other) => other.id === id) === index);
  return firsts.map(({ id, state, summary }) => {
    const flaws = reported
      .filter((each) => each.id === id)
      .flatMap(({ node, flaws, problems = [] }): Flaw[] => [
        ...problems
          .filter((problem) => problem.severity === 'fault' && problem.id.startsWith(`${id}-`))
          .map(({ id, message, fix }) => ({ node, id, message, fix })),
        ...flaws.map((message) => ({ node, message })),
      ]);
    return check(id, state === 'on' ? summary : `${state}: ${summary}`, flaws);
  });
}
