// Takes IDs from `rimeid serve`, and moves to another instance when one fails.
import http from "node:http";
import https from "node:https";
import { argv, env } from "node:process";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const ROUNDS = 5;
const TIMEOUT_MS = 15_000;

/** It needs Node 20 or later, which keeps its connections open. */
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
        const reply = await this.#get(this.#urls[instance] + target);
        const body = await text(reply);
        if (reply.statusCode === 200) {
          this.#current = instance;
          // Number would round an ID.
          return JSON.parse(body).ids.map(BigInt);
        }
        failure = body;
        if (Number(reply.statusCode) < 500) break;
      } catch (error) {
        failure = String(error);
      }
    }
    throw new Error(`no IDs from ${path}: ${failure}`);
  }

  /**
   * @param {string} url
   * @returns {Promise<http.IncomingMessage>}
   */
  #get(url) {
    const { get } = url.startsWith("https:") ? https : http;
    const options = { headers: this.#headers, signal: AbortSignal.timeout(TIMEOUT_MS) };
    return new Promise((resolve, reject) => get(url, options, resolve).on("error", reject));
  }
}

if (argv[1] === fileURLToPath(import.meta.url)) {
  const client = new Client((env.IDS_URL ?? "").split(","), env.IDS_TOKEN);
  const ids = await client.take("/v1/ids", 3);
  console.log([...ids, ...(await client.take("/v1/segments/orders"))].join(" "));
}
