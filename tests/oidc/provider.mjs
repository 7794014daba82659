// An OpenID Connect provider on loopback, which signs in whichever account `login_hint` names. It prints its issuer.
// With the argument `true`, groups have a scope of their own. Otherwise asking for that scope is an error.

import { createSign, generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";

// `tests/install-tools` puts the package beside the program `node`.
const { default: Provider } = await import(createRequire(`${process.execPath}/../../lib/`).resolve("oidc-provider"));

const ACCOUNTS = {
  unverified: { email_verified: false },
  "silent-on-email": { email_verified: undefined, preferred_username: "silent-on-email@example.com" },
  "like-entra": { email_verified: undefined, tid: randomUUID(), preferred_username: "like-entra@example.com" },
  overflowed: { groups: undefined, hasgroups: true },
  "many-groups": { groups: ["dba", ...Array.from({ length: 200 }, () => randomUUID())] },
};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const hasGroupsScope = process.argv[2] === "true";
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const profile = ["preferred_username", "tid", "hasgroups"];

const provider = new Provider(issuer, {
  clients: [{ client_id: "console", client_secret: "secret", redirect_uris: ["https://console.test/auth/callback"] }],
  claims: {
    email: ["email", "email_verified"],
    ...(hasGroupsScope ? { profile, groups: ["groups"] } : { profile: [...profile, "groups"] }),
  },
  features: { devInteractions: { enabled: false } },
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups: ["dba"], ...ACCOUNTS[sub] }),
  }),
});

// The package has no setting for a second audience, so that account's ID token is signed anew.
provider.use(async (context, next) => {
  await next();
  const [header, payload] = context.body?.id_token?.split(".") ?? [];
  const claims = payload && JSON.parse(Buffer.from(payload, "base64url"));
  if (claims?.sub !== "two-audiences") return;
  const widened = Buffer.from(JSON.stringify({ ...claims, aud: ["console", "api"], azp: "console" }));
  const message = `${header}.${widened.toString("base64url")}`;
  context.body.id_token = `${message}.${createSign("sha256").update(message).sign(privateKey, "base64url")}`;
});

async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: params.login_hint, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result =
    params.login_hint === "denied"
      ? { error: "access_denied", error_description: "Not assigned to this application" }
      : { login: { accountId: params.login_hint }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
server.on("request", (request, response) => {
  const { pathname, searchParams } = new URL(request.url, issuer);
  // The package passes over a scope that it does not know. Entra ID, Google and Keycloak refuse one.
  if (!hasGroupsScope && searchParams.get("scope")?.includes("groups")) {
    const refusal = new URLSearchParams({ error: "invalid_scope", state: searchParams.get("state") });
    return response.writeHead(303, { location: `${searchParams.get("redirect_uri")}?${refusal}` }).end();
  }
  return pathname.startsWith("/interaction/") ? signIn(request, response) : serve(request, response);
});
console.log(issuer);
