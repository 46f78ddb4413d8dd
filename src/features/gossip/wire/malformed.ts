/** Why bytes from the network were dropped. The set is fixed, since each reason is a metric label. */
export type DropReason = 'malformed' | 'wrongLabel' | 'wrongKey' | 'badChecksum' | 'tooLarge';

/** The only error that the decoders throw. */
export class Malformed extends Error {
  readonly reason: DropReason;

  constructor(message: string, reason: DropReason = 'malformed') {
    super(message);
    this.reason = reason;
  }
}

/** The bytes end early. On a stream, more may follow. */
export class Truncated extends Malformed {
  constructor() {
    super('the message is cut short');
  }
}
