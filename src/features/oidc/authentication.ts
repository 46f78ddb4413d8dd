import type { Oidc } from '../../model/config/oidc.ts';
import { atLeast } from '../../runtime/programs/settings.ts';

/** Before every user and group of the provider's. It is no setting, so that none can begin with system: or holdfast:. */
export const PREFIX = 'oidc:';

/** The API server looks for the provider in the background, and is ready whether or not it finds it. */
export function authenticationConfig(oidc: Oidc, kubernetesVersion: string): object {
  const { issuer: url, clientId, certificateAuthority, usernameClaim, groupsClaim } = oidc;
  return {
    apiVersion: `apiserver.config.k8s.io/${atLeast(kubernetesVersion, '1.34') ? 'v1' : 'v1beta1'}`,
    kind: 'AuthenticationConfiguration',
    jwt: [
      {
        issuer: { url, audiences: [clientId], certificateAuthority },
        claimMappings: {
          username: { claim: usernameClaim, prefix: PREFIX },
          groups: { claim: groupsClaim, prefix: PREFIX },
        },
      },
    ],
  };
}
