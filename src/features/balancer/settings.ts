import { isIP } from 'node:net';
import { paths } from '../../model/paths.ts';
import { ports } from '../../model/ports.ts';
import { type Stored, storedFile } from '../../runtime/stored.ts';

export const BALANCER_FILE: string = `${paths.state}/balancer.json`;
const SERVER_LIMIT = 64;

export interface ApiServer {
  readonly name: string;
  readonly address: string;
  readonly port: number;
}

/** Paths of PEM files. They are read for each new probe connection, so a renewal needs no restart. */
export interface ProbeCredentials {
  readonly caFile: string;
  readonly certificateFile: string;
  readonly keyFile: string;
}

/** What the daemon tells the balancer. Being on disk, it also serves while the daemon is stopped. */
export interface BalancerSettings extends ProbeCredentials {
  readonly servers: readonly ApiServer[];
  /** The two loopback ports are read once, at start. */
  readonly port: number;
  readonly statusPort: number;
}

export function balancerFile(path: string = BALANCER_FILE): Stored<BalancerSettings> {
  return storedFile(path, { parse: parseSettings });
}

// Checked by hand: a schema library would double the memory of this process.
function parseSettings(value: unknown): BalancerSettings {
  const fields = value as Readonly<Record<string, unknown>>;
  if (!Array.isArray(fields.servers) || fields.servers.length > SERVER_LIMIT) {
    throw new Error(`"servers" must be a list of at most ${SERVER_LIMIT}`);
  }
  return {
    servers: fields.servers.map(parseServer),
    caFile: text(fields.caFile, 'caFile'),
    certificateFile: text(fields.certificateFile, 'certificateFile'),
    keyFile: text(fields.keyFile, 'keyFile'),
    port: portNumber(fields.port ?? ports.balancer, 'port'),
    statusPort: portNumber(fields.statusPort ?? ports.balancerStatus, 'statusPort'),
  };
}

function parseServer(fields: Readonly<Record<string, unknown>> | null, index: number): ApiServer {
  const where = `servers[${index}]`;
  const address = text(fields?.address, `${where}.address`);
  if (isIP(address) === 0) {
    throw new Error(`"${where}.address" must be an IP address`);
  }
  return { name: text(fields?.name, `${where}.name`), address, port: portNumber(fields?.port, `${where}.port`) };
}

function text(value: unknown, key: string): string {
  if (typeof value !== 'string' || value === '') {
    throw new Error(`"${key}" must be text`);
  }
  return value;
}

function portNumber(value: unknown, key: string): number {
  if (typeof value !== 'number' || !Number.isInteger(value) || value < 1 || value > 65535) {
    throw new Error(`"${key}" must be a port number`);
  }
  return value;
}
