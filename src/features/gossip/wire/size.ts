// The encoded size of a message, worked out without encoding it. Packets are filled by these figures.
import type { Endpoint } from './endpoint.ts';
import type { Message, Sender } from './messages.ts';

/** Each part of a compound message also has its length written. */
export const PART_OVERHEAD = 2;

function rawSize(length: number): number {
  return length + (length < 32 ? 1 : 3);
}

function textSize(text: string): number {
  for (let index = 0; index < text.length; index++) {
    if (text.charCodeAt(index) > 0x7f) {
      return rawSize(Buffer.byteLength(text));
    }
  }
  return rawSize(text.length);
}

function integerSize(value: number): number {
  if (value < 0x80) {
    return 1;
  }
  return value < 0x10000 ? 3 : 5;
}

function endpointSize({ host, port, mapped }: Endpoint): number {
  return (mapped || host.includes(':') ? 17 : 5) + integerSize(port);
}

function senderSize(sender: Sender | undefined): number {
  return sender ? 33 + textSize(sender.name) + endpointSize(sender.endpoint) : 0;
}

/** The constants are the type byte, the map's header, the keys and the values of fixed size. */
export function sizeOf(message: Message): number {
  switch (message.kind) {
    case 'ping':
      return 13 + textSize(message.name) + integerSize(message.sequence) + senderSize(message.sender);
    case 'indirectPing': {
      const addresses = endpointSize(message.target) + senderSize(message.sender);
      return 31 + textSize(message.name) + integerSize(message.sequence) + addresses;
    }
    case 'ack':
    case 'nack':
      return 8 + integerSize(message.sequence);
    case 'alive': {
      const details = endpointSize(message.endpoint) + rawSize(message.meta.length);
      return 45 + textSize(message.name) + integerSize(message.incarnation) + details;
    }
    case 'suspect':
    case 'dead':
      return 24 + textSize(message.name) + integerSize(message.incarnation) + textSize(message.accuser);
    case 'user':
      return 1 + message.payload.length;
  }
}
