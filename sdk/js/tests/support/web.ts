/** A web server on loopback, which answers with what it was asked. */

import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export async function startWeb(): Promise<{ server: Server; origin: string }> {
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = await text(request);
    if (url === "/v1/moved") return void response.writeHead(302, { location: "/v1/page" }).end();
    if (url === "/v1/page") return void response.end("A page.");
    response.writeHead(url === "/v1/missing" ? 404 : 200, { "content-type": "application/json" });
    response.end(JSON.stringify({ method, url, type: headers["content-type"], body }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}
