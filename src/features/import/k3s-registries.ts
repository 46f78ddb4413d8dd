// The two sections of k3s's and RKE2's registries.yaml.

import { ANY_REGISTRY, registryName } from '../../model/config/registries.ts';
import * as common from './common.ts';
import { type Conversion, PLACEHOLDER_REASON } from './conversion.ts';
import { type Field, isPlaceholder } from './field.ts';
import { applyRules, each, type Handler, to } from './rules.ts';

/** k3s calls a mirror on loopback without TLS, unless it has a scheme or port 443. */
const BARE_LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])(?!:443\b)(:\d+)?(\/|$)/;
const NO_TOKEN = 'holdfast logs in only with a username and a password';

export const mirrors: Handler = (field, conversion) => {
  for (const registry of field.children()) {
    const path = ['registries', registryName(registry.key), 'mirrors'];
    const endpoint: Handler = (endpoints) =>
      common.eachValue(endpoints, (url, item) =>
        conversion.add(item, path, BARE_LOOPBACK.test(url) ? `http://${url}` : url),
      );
    applyRules(registry, { endpoint, rewrite: 'containerd cannot rewrite image names' }, conversion);
    if (registry.isEmpty) {
      conversion.carried(registry, 'it is empty');
    }
  }
};

/** The password itself is never printed, so the user is told where to put it. */
function login(auth: Field, name: string, conversion: Conversion): void {
  const [user = '', ...rest] = Buffer.from(auth.get('auth').text(), 'base64').toString().split(':');
  const username = auth.get('username').text() || (rest.length > 0 ? user : '');
  const hasPassword = !auth.get('password').isEmpty || rest.length > 0;
  const file = `/etc/holdfast/${name.replace(/[^\w.-]/g, '_')}.password`;
  const carry: Handler = (field) => {
    if (name === ANY_REGISTRY) {
      conversion.leave(field, 'a login goes only to its own host; give it under each registry that it is for');
    } else if (username === '' || !hasPassword) {
      conversion.leave(field, 'a login needs both a username and a password');
    } else if (isPlaceholder(username)) {
      conversion.leave(field, PLACEHOLDER_REASON);
    } else {
      const isNamed = field.key === 'password' || conversion.set(field, ['registries', name, 'username'], username);
      if (isNamed && field.key !== 'username' && conversion.set(field, ['registries', name, 'passwordFile'], file)) {
        conversion.note(field, `put the password in ${file} on each node, readable only by root`);
      }
    }
  };
  applyRules(
    auth,
    { ...each('username password auth', carry), ...each('identity_token identitytoken', NO_TOKEN) },
    conversion,
  );
}

export const configs: Handler = (field, conversion) => {
  for (const registry of field.children()) {
    const name = registryName(registry.key);
    const skipVerify: Handler = (setting) =>
      setting.isTrue()
        ? conversion.set(setting, ['registries', name, 'insecureSkipVerify'], true)
        : conversion.carried(setting, 'holdfast does the same');
    const key: Handler = (setting) =>
      registry.get('tls', 'cert_file').isEmpty
        ? conversion.leave(setting, 'a key needs its cert_file')
        : conversion.set(setting, ['registries', name, 'keyFile'], setting.text());
    const rules = {
      auth: (auth: Field) => login(auth, name, conversion),
      'tls.ca_file': to('registries', name, 'caFile'),
      'tls.cert_file': to('registries', name, 'certFile'),
      'tls.key_file': key,
      'tls.insecure_skip_verify': skipVerify,
    };
    applyRules(registry, rules, conversion);
    if (registry.isEmpty) {
      conversion.carried(registry, 'it is empty');
    }
  }
};
