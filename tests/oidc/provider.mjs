// A real OpenID provider on loopback. people.json, in the working folder, has each login's claims.
import { generateKeyPairSync, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [port, callback] = process.argv.slice(2);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const key = privateKey.export({ format: "jwk" });
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "hallmark", client_secret: "oidc-s3cret", redirect_uris: [callback] }],
  jwks: { keys: [key] },
  cookies: { keys: ["a sample key"] },
  claims: { email: ["email", "email_verified", "updated_at"], groups: ["groups", "realm"] },
  pkce: { required: () => true },
  // Its own pages load a font from the internet.
  features: { devInteractions: { enabled: false } },
  renderError: (context, error) => void (context.body = JSON.stringify(error)),
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...JSON.parse(readFileSync("people.json"))[sub] }) }),
});

// A login's `id_token` has claims to put in its ID token, as other providers send them.
provider.use(async (context, next) => {
  await next();
  if (!context.body?.id_token) return;
  const [header, payload] = context.body.id_token.split(".");
  const claims = JSON.parse(Buffer.from(payload, "base64url"));
  Object.assign(claims, JSON.parse(readFileSync("people.json"))[claims.sub].id_token);
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  context.body.id_token = `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
});

provider.use(async (context, next) => {
  if (!context.path.startsWith("/interaction/")) return next();
  const accountId = context.query.login;
  if (!accountId) {
    context.body = '<html><form><input name="login" aria-label="Login"><button>Continue</button></form>';
    return;
  }
  const { params } = await provider.interactionDetails(context.req, context.res);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const agreed = { login: { accountId }, consent: { grantId: await grant.save() } };
  const result = accountId === "unwilling" ? { error: "access_denied" } : agreed;
  context.redirect(await provider.interactionResult(context.req, context.res, result));
});
provider.listen(port, "127.0.0.1");
