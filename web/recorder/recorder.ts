import { watchFields } from "./fields.ts";
import { type Device, type Key, type Sink, type Untyped, watchKeyboard } from "./keyboard.ts";
import { Outbox, type TokenSource } from "./outbox.ts";

/** Where this script came from. The build fills it in. */
declare const SCRIPT_URL: string;
const scriptURL = SCRIPT_URL;

export interface Options {
  /** Gets a typist's token from your server. */
  token: TokenSource;
  /** Ingest's origin, if the script came from another. */
  url?: string;
  /** Hears of each failure. Sending goes on regardless. */
  onError?: (error: unknown) => void;
}

/** The body of POST /v1/phrases/{name}, for your server to pass on. */
export interface Phrase {
  keys: { press: number; release: number }[];
  corrected: boolean;
  device?: Device;
}

export interface Recorder {
  /** Nothing is recorded before consent(true). Withdrawing it drops whatever has not been sent. */
  consent(given: boolean): void;
  /** Call it after a login or a step-up: later keys get a new token. */
  refresh(): void;
  /** Resolves once everything typed so far has been sent. */
  flush(): Promise<void>;
  /** Times a field, even a password's, apart from all else. Returns what takes its typing since the last take. */
  phrase(field: HTMLElement): () => Phrase;
}

const BATCH_KEYS = 25;
const BATCH_MS = 2000;
const MAX_PHRASE_KEYS = 64;

export function createRecorder({ token, url, onError = () => {} }: Options): Recorder {
  const outbox = new Outbox(new URL("/v1/keystrokes", url ?? scriptURL).href, token, onError);
  const isOrdinary = watchFields();
  const phrases = new Map<EventTarget | undefined, Sink>();
  let watching: AbortController | undefined;
  let abandon: (idleMS?: number) => void = () => {};
  let untyped: Partial<Record<Untyped, number>> | undefined;
  let timer: number | undefined;
  let stream = "";
  let seq = 0;

  const isHeld = (key: Key) => key.release === undefined;
  const text: Sink = {
    keys: [],
    changed() {
      outbox.keepFresh();
      if (!timer) timer = setTimeout(cutLate, BATCH_MS);
      if (text.keys.length >= BATCH_KEYS && !text.keys.slice(0, BATCH_KEYS).some(isHeld)) cut();
    },
    report(what) {
      if (what === "clock") newStream();
      untyped = { ...untyped, [what]: Math.min((untyped?.[what] ?? 0) + 1, 9999) };
      text.changed();
    },
  };

  /** Makes batches of the keys up to the first that is held, so that they stay in the order pressed. */
  function cut(): void {
    while (untyped || (text.keys[0] && !isHeld(text.keys[0]))) {
      const device = text.keys[0]?.device;
      const end = text.keys.findIndex((key, i) => isHeld(key) || key.device !== device || i === BATCH_KEYS);
      const keys = text.keys.splice(0, end < 0 ? BATCH_KEYS : end).map(({ key, press, release }) => ({ key, press, release }));
      outbox.add({ stream, seq: seq++, device, keys, untyped });
      untyped = undefined;
    }
  }

  function cutLate(): void {
    timer = undefined;
    abandon(BATCH_MS);
    cut();
    if (text.keys.length) text.changed();
  }

  function cutAll(): void {
    abandon();
    cut();
  }

  function newStream(): void {
    cutAll();
    stream = crypto.getRandomValues(new Uint32Array(2)).join("-");
    seq = 0;
  }

  function refresh(): void {
    if (!watching) return;
    newStream();
    outbox.newLogin();
  }

  return {
    refresh,
    consent(given) {
      if (given === !!watching) return;
      watching?.abort();
      watching = given ? new AbortController() : undefined;
      if (!watching) {
        for (const sink of [text, ...phrases.values()]) sink.keys = [];
        untyped = undefined;
        abandon = () => {};
        return outbox.clear();
      }
      const { signal } = watching;
      abandon = watchKeyboard((event) => phrases.get(event.composedPath()[0]) ?? (isOrdinary(event) ? text : undefined), signal);
      const leave = ({ type }: Event) => {
        if (type !== "pagehide" && !document.hidden) return;
        cutAll();
        outbox.rush();
      };
      for (const name of ["visibilitychange", "pagehide"]) addEventListener(name, leave, { signal });
      refresh();
    },
    flush() {
      cutAll();
      return outbox.sent();
    },
    phrase(field) {
      let corrected = false;
      const sink: Sink = { keys: [], changed() {}, report: () => (corrected = true) };
      phrases.set(field, sink);
      return () => {
        const typed = sink.keys.splice(0);
        // Which Shift, and how the field was left, are no part of the text.
        const keys = typed.filter(({ key }) => /^(left|right|space|digit|punctuation)/.test(key));
        const edited = typed.some(({ key }, i) => key === "backspace" || (/navigation|other/.test(key) && i < typed.length - 1));
        const origin = keys[0]?.press ?? 0;
        const phrase = {
          keys: keys
            .slice(0, MAX_PHRASE_KEYS)
            .map(({ press, release = performance.now() }) => ({ press: press - origin, release: release - origin })),
          corrected: corrected || edited || keys.length > MAX_PHRASE_KEYS,
          device: keys[0]?.device,
        };
        corrected = false;
        return phrase;
      };
    },
  };
}
