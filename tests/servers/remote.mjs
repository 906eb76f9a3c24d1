// The "everything" server on Streamable HTTP, behind the official SDK's OAuth server. Its argument is its port.
// It also takes the key "right-key". Each refresh token is good for one use.

import { randomUUID } from "node:crypto";
import { InvalidGrantError, InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { getOAuthProtectedResourceMetadataUrl, mcpAuthRouter } from "@modelcontextprotocol/sdk/server/auth/router.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import express from "express";

const origin = new URL(`http://127.0.0.1:${process.argv[2]}`);
const resource = new URL("/mcp", origin);
const [clients, codes, sessions] = [new Map(), new Map(), new Map()];
const [access, refresh] = [new Set(["right-key"]), new Set()];
const counts = { issued: [], refused: 0 };

function issue(asked) {
  if (asked?.href !== resource.href) throw new InvalidGrantError("the token must be for this server");
  const tokens = { access_token: randomUUID(), refresh_token: randomUUID(), token_type: "Bearer", expires_in: 3600 };
  access.add(tokens.access_token);
  refresh.add(tokens.refresh_token);
  counts.issued.push(tokens.access_token);
  return tokens;
}

const provider = {
  clientsStore: {
    getClient: (id) => clients.get(id),
    registerClient: (client) => clients.set(client.client_id, client).get(client.client_id),
  },
  async authorize(_client, { codeChallenge, redirectUri, state }, response) {
    const code = randomUUID();
    codes.set(code, codeChallenge);
    response.redirect(`${redirectUri}?code=${code}&state=${state}`);
  },
  challengeForAuthorizationCode: async (_client, code) => codes.get(code),
  async exchangeAuthorizationCode(_client, code, _verifier, _redirect, asked) {
    if (!codes.delete(code)) throw new InvalidGrantError("no such code");
    return issue(asked);
  },
  async exchangeRefreshToken(_client, token, _scopes, asked) {
    if (refresh.delete(token)) return issue(asked);
    counts.refused += 1;
    throw new InvalidGrantError("that token is used up");
  },
  async verifyAccessToken(token) {
    if (!access.has(token)) throw new InvalidTokenError("no such token");
    return { token, clientId: "any", scopes: [], expiresAt: Date.now() / 1000 + 60 };
  },
};

const app = express();
app.use(mcpAuthRouter({ provider, issuerUrl: origin, resourceServerUrl: resource }));
app.get("/counts", (_request, response) => response.json(counts));
app.get("/expire", (_request, response) => response.json(access.clear() ?? "expired"));
app.get("/revoke", (_request, response) => response.json(access.clear() ?? refresh.clear() ?? "revoked"));
app.get("/restart", (_request, response) => response.json(sessions.clear() ?? "restarted"));
app.all("/moved", (request, response) => response.redirect(307, request.query.to));
const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(resource);
app.all("/mcp", requireBearerAuth({ verifier: provider, resourceMetadataUrl }), async (request, response) => {
  const id = request.headers["mcp-session-id"];
  let transport = sessions.get(id);
  if (id && !transport) return response.sendStatus(404);
  if (!transport) {
    const onsessioninitialized = (id) => sessions.set(id, transport);
    transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized });
    await createServer().server.connect(transport);
  }
  await transport.handleRequest(request, response);
});
app.listen(origin.port, origin.hostname);
