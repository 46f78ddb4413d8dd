import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import * as z from 'zod';
import { jsonIn } from '../../../base/data.ts';
import { BadInput, Failure, fileReasonOf, messageOf } from '../../../base/errors.ts';
import { MiB, readLimited } from '../../../base/input.ts';
import { serializer } from '../../../base/tasks.ts';
import { MINUTE } from '../../../base/time.ts';
import { type Context, contentOf } from './kubeconfig.ts';

export interface Login {
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  readonly token?: string | undefined;
  /** When to get it anew, by Date's clock. */
  readonly until?: number | undefined;
}

const printedSchema = z.object({
  status: z.object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.string().nullish(),
  }),
});

/** Runs a credential plugin as kubectl does. It may use the terminal, and take as long as the user needs. */
async function runPlugin(context: Context, exec: NonNullable<Context['user']['exec']>): Promise<Login> {
  const { apiVersion, command, args, installHint } = exec;
  const interactive = exec.interactiveMode !== 'Never' && process.stdin.isTTY === true;
  const cluster = exec.provideClusterInfo && {
    server: context.cluster.server,
    'tls-server-name': context.serverName,
    'certificate-authority-data': Buffer.from(context.authority).toString('base64'),
    config: context.cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
  const info = { apiVersion, kind: 'ExecCredential', spec: { interactive, cluster: cluster || undefined } };
  const given = Object.fromEntries(exec.env.map(({ name, value }) => [name, value]));
  const plugin = spawn(command.includes('/') ? resolve(context.user.folder, command) : command, args, {
    env: { ...process.env, ...given, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
  });
  const name = `the kubeconfig's plugin ${command}`;
  const [[code], output] = await Promise.all([
    once(plugin, 'close'),
    readLimited(plugin.stdout, MiB, 'its output'),
  ]).catch((cause: unknown) => {
    plugin.kill();
    throw new Failure(`cannot run ${name}: ${fileReasonOf(cause)}`, { cause, fix: installHint });
  });
  const { status } = printedSchema.safeParse(jsonIn(output.toString())).data ?? {};
  if (code !== 0 || !status) {
    throw new Failure(`${name} ${code === 0 ? 'printed no ExecCredential' : `failed with exit code ${code}`}`);
  }
  const until = status.expirationTimestamp ? Date.parse(status.expirationTimestamp) : undefined;
  return { cert: status.clientCertificateData, key: status.clientKeyData, token: status.token, until };
}

async function readLogin(context: Context): Promise<Login> {
  const { user, description } = context;
  const written = {
    cert: await contentOf(user, 'client-certificate'),
    key: await contentOf(user, 'client-key'),
    token: (await contentOf(user, 'tokenFile'))?.trim() || user.token || user['auth-provider']?.config?.['id-token'],
    // The files that it names may be renewed.
    until: Date.now() + MINUTE,
  };
  const login = user.exec && !written.cert && !written.token ? await runPlugin(context, user.exec) : written;
  const fix = 'Make a kubeconfig with "sudo holdfast kubeconfig" on a server.';
  if (login.cert ? !login.key : !/^[!-~]+$/.test(login.token ?? '')) {
    throw new BadInput(`${description} has neither a certificate with its key nor a token`, { fix });
  }
  try {
    createSecureContext({ cert: login.cert, key: login.key });
  } catch (cause) {
    throw new BadInput(`${description} has a damaged certificate or key (${messageOf(cause)})`, { cause, fix });
  }
  return login;
}

/** Gives the function that has the context's credentials, and gets new ones when they run out. */
export function loginOf(context: Context): () => Promise<Login> {
  const inOrder = serializer();
  let last: Login | undefined;
  return () =>
    inOrder(async () => {
      if (!last || Date.now() >= (last.until ?? Number.POSITIVE_INFINITY)) {
        last = await readLogin(context);
      }
      return last;
    });
}
