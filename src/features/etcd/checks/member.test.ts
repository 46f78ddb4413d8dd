import { expect, test } from 'vitest';
import { judgeEtcd } from './member.ts';

test("etcd's status gives its alarms and its lack of a leader", () => {
  const status = { leaderId: undefined, errors: ['memberID:1 alarm:NOSPACE'], dbSize: 1 };
  expect(judgeEtcd(status, 100).flatMap((each) => ('id' in each ? each.id : []))).toEqual([
    'etcd-quorum-lost',
    'etcd-no-space',
  ]);
});
