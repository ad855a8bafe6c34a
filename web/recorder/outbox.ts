export type TokenSource = () => string | Promise<string>;

/** The tokens of one login. A batch keeps its own, so that a later login never vouches for earlier keys. */
interface Login {
  token?: string;
  staleAt: number;
}

interface Batch {
  body: string;
  login: Login;
}

/** Older batches are dropped, after half an hour or more of typing without a server. */
const MAX_WAITING = 500;
/** A closing page may have 64 KiB under way. */
const MAX_AT_ONCE = 25;
const SLOWEST_RETRY_MS = 30_000;

/** Sends batches in order, each until it is accepted or refused for good. */
export class Outbox {
  private waiting: Batch[] = [];
  private login: Login = { staleAt: 0 };
  private sending?: Promise<void>;

  constructor(
    private url: string,
    private source: TokenSource,
    private onError: (error: unknown) => void,
  ) {}

  /** Later batches get a token that is asked for from now on. */
  newLogin(): void {
    this.login = { staleAt: 0 };
    this.keepFresh();
  }

  /** Renews the token ahead of time, since a closing page cannot wait for one. */
  keepFresh(): void {
    if (Date.now() >= this.login.staleAt) this.renew(this.login).catch(this.onError);
  }

  add(body: object): void {
    if (this.waiting.push({ body: JSON.stringify(body), login: this.login }) > MAX_WAITING) this.waiting.shift();
    this.sending ??= this.drain();
  }

  /** Sends what it can at once. Whatever arrives twice counts once. */
  rush(): void {
    for (const batch of this.waiting.slice(0, MAX_AT_ONCE)) if (batch.login.token) this.post(batch).catch(() => {});
  }

  clear(): void {
    this.waiting = [];
  }

  async sent(): Promise<void> {
    await this.sending;
  }

  private async renew(login: Login): Promise<void> {
    login.staleAt = Date.now() + SLOWEST_RETRY_MS;
    const token = await this.source();
    // By the token's own lifetime, since this machine's clock may be wrong.
    const { exp, iat } = JSON.parse(atob((token.split(".")[1] ?? "").replace(/-/g, "+").replace(/_/g, "/")));
    login.token = token;
    login.staleAt = Date.now() + 800 * (exp - iat);
  }

  private post({ body, login }: Batch): Promise<Response> {
    const headers = { Authorization: `Bearer ${login.token}` };
    return fetch(this.url, {
      method: "POST",
      body,
      headers,
      keepalive: true,
      credentials: "omit",
      referrerPolicy: "strict-origin",
    });
  }

  private async drain(): Promise<void> {
    // So that a page that is closing has sent its last batch by rush before this does.
    await 0;
    for (let batch = this.waiting[0], failures = 0; batch; batch = this.waiting[0]) {
      let waitMS = 0;
      try {
        if (!batch.login.token && batch.login === this.login) await this.renew(batch.login);
        const { ok, status, headers } = await this.post(batch);
        const expired = status === 401 && batch.login === this.login;
        if (expired) batch.login.token = undefined;
        waitMS = 1000 * Number(headers.get("Retry-After"));
        if (!ok && (failures || !expired)) this.onError(new Error(`Keyprint answered ${status}`));
        if (!expired && status !== 429 && status < 500) {
          this.waiting = this.waiting.filter((other) => other !== batch);
          failures = 0;
          continue;
        }
      } catch (error) {
        this.onError(error);
      }
      await new Promise((wake) =>
        setTimeout(wake, waitMS || Math.min(SLOWEST_RETRY_MS, 250 * 2 ** failures) * (1 + Math.random())),
      );
      failures++;
    }
    this.sending = undefined;
  }
}
