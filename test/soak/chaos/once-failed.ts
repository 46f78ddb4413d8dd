/** Rounds that once failed, for `--replay`. A change to how schedule.ts deals makes them other rounds. */
export const ONCE_FAILED: readonly { seed: number; servers: number; round: number; cause: string }[] = [
  {
    seed: 1,
    servers: 3,
    round: 2,
    cause: 'flushed Service rules were looked for only every 45 s, and the node passed for healthy',
  },
  { seed: 3, servers: 5, round: 2, cause: "the soak took a new leader's watches for a leak, and piled up renewals" },
  { seed: 3, servers: 5, round: 5, cause: "the soak's own probes left a daemon too little CPU to answer validate" },
  { seed: 4, servers: 3, round: 15, cause: 'none: round 25 needs its upgrade' },
  {
    seed: 4,
    servers: 3,
    round: 25,
    cause: 'a disk that was full for 3 s made a new worker refuse its upgrade for good',
  },
  { seed: 4, servers: 3, round: 46, cause: "the soak took a running backup's snapshot for a leak" },
  { seed: 5, servers: 3, round: 17, cause: 'a Node was made again with no room, so its kubelet failed a running pod' },
];
