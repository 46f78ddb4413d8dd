// Credentials come from a file or from variables, and from nowhere else: no metadata service is ever asked.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { BadInput } from '../../../base/errors.ts';
import { exists } from '../../../base/files.ts';
import { inputName, readInput } from '../../../base/input.ts';

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

type Values = Readonly<Record<string, string | undefined>>;

const FORM = 'Write two lines: "aws_access_key_id = ..." and "aws_secret_access_key = ...".';

function credentialsOf(values: Values, source: string): Credentials {
  const read = (name: string): string => {
    const value = values[name]?.trim() ?? '';
    if (!/^[ -~]+$/.test(value)) {
      throw new BadInput(`${source} has no usable ${name.toLowerCase()}`, { fix: FORM });
    }
    return value;
  };
  const token = values.AWS_SESSION_TOKEN ? { sessionToken: read('AWS_SESSION_TOKEN') } : {};
  return { accessKeyId: read('AWS_ACCESS_KEY_ID'), secretAccessKey: read('AWS_SECRET_ACCESS_KEY'), ...token };
}

/** AWS's own file, or one of variables. No message quotes it, since any line may be a secret. */
export function parseCredentials(text: string, name: string, profile?: string): Credentials {
  const profiles = new Map<string, Values>();
  let section = 'default';
  for (const [index, line] of text.split('\n').entries()) {
    const heading = /^\[(?:profile )?([^\]]+)\]/.exec(line.trim())?.[1];
    const [, key, value = ''] = /^(?:export\s+)?([\w.]+)\s*[=:](.*)$/.exec(line.trim()) ?? [];
    if (heading !== undefined) {
      section = heading.trim();
    } else if (key !== undefined) {
      const bare = /^(["'])(.*?)\1/.exec(value.trim())?.[2] ?? value.replace(/\s[#;].*/, '');
      profiles.set(section, { ...profiles.get(section), [key.toUpperCase()]: bare });
    } else if (!/^([#;]|$)/.test(line.trim())) {
      throw new BadInput(`line ${index + 1} of ${name} is not of the form NAME = VALUE`, { fix: FORM });
    }
  }
  const values = profiles.size > 1 ? profiles.get(profile ?? 'default') : ([...profiles.values()][0] ?? {});
  if (!values) {
    throw new BadInput(`${name} has no profile "${profile ?? 'default'}"`, { fix: 'Name one in AWS_PROFILE.' });
  }
  return credentialsOf(values, name);
}

export async function readCredentials(named: string | undefined, env: Values = process.env): Promise<Credentials> {
  if (named === undefined && (env.AWS_ACCESS_KEY_ID || env.AWS_SECRET_ACCESS_KEY)) {
    return credentialsOf(env, 'the environment');
  }
  const usual = join(homedir(), '.aws/credentials');
  const file = named ?? (env.AWS_SHARED_CREDENTIALS_FILE || ((await exists(usual)) ? usual : undefined));
  if (file === undefined) {
    throw new BadInput('there are no credentials for the store', {
      fix: 'Name a file in backup.s3.credentialsFile or --s3-credentials-file, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.',
    });
  }
  return parseCredentials(await readInput(file), inputName(file), env.AWS_PROFILE || undefined);
}
