// The connection to the server.
import type { Command, State } from "./protocol";

const token = new URLSearchParams(location.search).get("token") ?? "";
const RETRY_MS = 1000;

/** The server answered, and said no. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export const address = (path: string, query: Record<string, string> = {}) =>
  `api/${path}?${new URLSearchParams({ token, ...query })}`;

async function request(url: string, body?: object): Promise<Response> {
  const response = await fetch(url, body && { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response;
}

export async function ask<Answer>(path: string, body?: object): Promise<Answer> {
  return (await request(address(path), body)).json();
}

/** Fill `planes`, one after another, with `size` bytes each. */
export async function download(
  key: string,
  planes: Uint8Array[],
  size: number,
  progress: (share: number) => void,
) {
  const reader = ((await request(address(`blocks/${key}`))).body as ReadableStream<Uint8Array>).getReader();
  for (let at = 0; at < size * planes.length; progress(at / size / planes.length)) {
    let { value } = await reader.read();
    if (!value) throw new TypeError("The splats were cut short.");
    while (value.length) {
      const part: Uint8Array = value.subarray(0, size - (at % size));
      planes[Math.floor(at / size)].set(part, at % size);
      at += part.length;
      value = value.subarray(part.length);
    }
  }
}

export class Link {
  private lastPost: Promise<unknown> = Promise.resolve();
  private done = 0;
  private waiting: { ticket: number; resolve: () => void }[] = [];

  /** Resolves once the command is done and its outcome is on the page. Commands keep their order. */
  async send(command: Command): Promise<void> {
    const post = this.lastPost.then(() => ask<{ ticket: number }>("command", command));
    this.lastPost = post.catch(() => {});
    const { ticket } = await post;
    if (ticket > this.done) await new Promise<void>((resolve) => this.waiting.push({ ticket, resolve }));
  }

  /** Pass on each new state, for as long as the server knows this page. */
  async follow(show: (state: State, marks?: Uint8Array) => Promise<void>, lost: (forGood: boolean) => void) {
    for (let after = 0, missed = false; ; ) {
      try {
        const bytes = await (await request(address("state", { after: `${after}` }))).arrayBuffer();
        const end = 4 + new DataView(bytes).getUint32(0, true);
        const state: State = JSON.parse(new TextDecoder().decode(bytes.slice(4, end)));
        await show(state, end < bytes.byteLength ? await inflate(bytes.slice(end)) : undefined);
        after = state.revision;
        missed = false;
        this.done = state.done;
        for (const { ticket, resolve } of this.waiting) if (ticket <= this.done) resolve();
        this.waiting = this.waiting.filter(({ ticket }) => ticket > this.done);
      } catch (error) {
        const status = error instanceof Refusal ? error.status : 0;
        if (status === 404 && !missed) {
          missed = true; // an undo took a block away before it was fetched
          continue;
        }
        if (status === 409) throw error;
        if (!status && !(error instanceof TypeError)) throw error;
        lost(status === 403);
        if (status === 403) return;
        after = 0;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }
}

async function inflate(bytes: ArrayBuffer): Promise<Uint8Array> {
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}
