// Takes IDs from `rimeid serve`.
import { env } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

/** @type {(path: string, count?: number) => Promise<bigint[]>} */
async function take(path, count = 1) {
  for (let triesLeft = 4; ; triesLeft--) {
    const reply = await fetch(`${env.IDS_URL}${path}?count=${count}`, {
      headers: { authorization: `Bearer ${env.IDS_TOKEN ?? ""}` },
      signal: AbortSignal.timeout(15_000),
    }).catch((error) => new Response(String(error), { status: 503 }));
    const body = await reply.text();
    // Number would round an ID.
    if (reply.ok) return JSON.parse(body).ids.map(BigInt);
    if (reply.status !== 503 || triesLeft === 0) throw new Error(body);
    await sleep(1000 * Number(reply.headers.get("retry-after") ?? 1));
  }
}

console.log([...(await take("/v1/ids", 3)), ...(await take("/v1/segments/orders"))].join(" "));
