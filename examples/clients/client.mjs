// Takes IDs from `rimeid serve`, and moves to another instance when one fails.
import { argv, env } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const ROUNDS = 5;
const TIMEOUT_MS = 15_000;

/** `fetch` keeps its connections open. */
export class Client {
  #urls;
  #headers;
  #current = 0;

  /**
   * @param {string[]} urls
   * @param {string} [token]
   */
  constructor(urls, token = "") {
    this.#urls = urls.map((url) => url.trim().replace(/\/$/, ""));
    this.#headers = { authorization: `Bearer ${token}` };
  }

  /**
   * @param {string} path "/v1/ids" or "/v1/segments/KEY", which may have parameters
   * @param {number} [count]
   * @returns {Promise<bigint[]>}
   */
  async take(path, count = 1) {
    const target = `${path}${path.includes("?") ? "&" : "?"}count=${count}`;
    const first = this.#current;
    let failure = "";
    for (let tries = 0; tries < ROUNDS * this.#urls.length; tries++) {
      if (tries > 0 && tries % this.#urls.length === 0) await sleep(1000);
      const instance = (first + tries) % this.#urls.length;
      try {
        const signal = AbortSignal.timeout(TIMEOUT_MS);
        const reply = await fetch(this.#urls[instance] + target, { headers: this.#headers, signal });
        const body = await reply.text();
        if (reply.ok) {
          this.#current = instance;
          // Number would round an ID.
          return JSON.parse(body).ids.map(BigInt);
        }
        failure = body;
        if (reply.status < 500) break;
      } catch (error) {
        failure = String((error instanceof Error && error.cause) || error);
      }
    }
    throw new Error(`no IDs from ${path}: ${failure}`);
  }
}

if (argv[1] === fileURLToPath(import.meta.url)) {
  const client = new Client((env.IDS_URL ?? "").split(","), env.IDS_TOKEN);
  const ids = await client.take("/v1/ids", 3);
  console.log([...ids, ...(await client.take("/v1/segments/orders"))].join(" "));
}
