import { classOfCode, classOfText } from "./classes.ts";

export type Device = "keyboard" | "touch";
export type Untyped = "untrusted" | "pasted" | "inserted" | "clock";

/** A key whose release is unset while it is held, and before its press if that is never seen. */
export interface Key {
  key: string;
  press: number;
  release?: number;
  device: Device;
}

/** Where the typing in a field goes. */
export interface Sink {
  keys: Key[];
  changed(): void;
  report(what: Untyped): void;
}

/** The longest that systems wait before a held key repeats. */
const REPEAT_DELAY_MS = 1100;
const ALT_GRAPH_MS = 50;
const CLOCK_JUMP_MS = 2000;

/** Turns what browsers really send into keys, until the signal aborts. Returns what gives up on held keys. */
export function watchKeyboard(sinkOf: (event: Event) => Sink | undefined, signal: AbortSignal): (idleMS?: number) => void {
  // By code, since key changes between down and up when Shift moves. No code leaves this map.
  const held = new Map<string, { key: Key; sink: Sink; seen: number }>();
  const apple = /Mac|iP/.test(navigator.platform);
  const usualDevice = matchMedia("(pointer:coarse)").matches && !matchMedia("(any-pointer:fine)").matches ? "touch" : "keyboard";
  let unnamed: Key | undefined;
  let composed = 0;
  let expectsText = false;
  let lastTime = 0;
  let wallOffset = Date.now() - performance.now();

  const on = <Name extends keyof GlobalEventHandlersEventMap>(
    name: Name,
    listener: (event: GlobalEventHandlersEventMap[Name]) => void,
  ) => addEventListener(name, listener as EventListener, { capture: true, passive: true, signal });
  const timeOf = (event: Event) => Math.round(event.timeStamp * 10) / 10;

  function release(code: string, time?: number): void {
    const down = held.get(code);
    if (!down) return;
    held.delete(code);
    down.key.release = time ?? down.key.press - 1;
    down.sink.changed();
  }

  function abandon(idleMS = -Infinity): void {
    for (const [code, { seen }] of held) if (performance.now() - seen > idleMS) release(code);
  }

  function press(event: KeyboardEvent): void {
    const { code, key: name } = event;
    const sink = sinkOf(event);
    // Autofill makes key events without a key.
    if (!sink || !name) return;
    if (!event.isTrusted) {
      sink.report("untrusted");
      return;
    }
    const time = timeOf(event);
    const soft = !code || code === "Unidentified";
    const withheld = event.keyCode === 229;
    // A physical key that an input method has taken is no key of the text.
    if (!soft && (withheld || event.isComposing)) return;
    expectsText = true;
    const down = held.get(code);
    if (down && (event.repeat || (!soft && time - down.seen < REPEAT_DELAY_MS))) down.seen = time;
    if (event.repeat || (!soft && down?.seen === time)) return;
    release(code);

    // The page's clock stops during sleep.
    const offset = Date.now() - performance.now();
    if (time < lastTime || Math.abs(offset - wallOffset) > CLOCK_JUMP_MS) {
      abandon();
      sink.report("clock");
    }
    wallOffset = offset;
    lastTime = time;

    // Windows puts a false Control before AltGr.
    const control = held.get("ControlLeft");
    if (code === "AltRight" && control && time - control.key.press < ALT_GRAPH_MS) {
      held.delete("ControlLeft");
      control.sink.keys = control.sink.keys.filter((key) => key !== control.key);
    }
    const key: Key = { key: soft ? classOfText(name) : classOfCode(code), press: time, device: withheld ? "touch" : usualDevice };
    unnamed = withheld ? key : undefined;
    sink.keys.push(key);
    held.set(code, { key, sink, seen: time });
    // Apple's Caps Lock goes down when it is switched on, and up when it is switched off.
    if (apple && code === "CapsLock") release(code);
    sink.changed();
  }

  on("keydown", press);
  on("keyup", (event) => {
    if (!event.isTrusted) return;
    if (apple && event.code === "CapsLock") return press(event);
    release(event.code, timeOf(event));
    // A key makes its text before it goes up, unless a soft keyboard reports it only afterwards.
    if (usualDevice === "keyboard") expectsText = false;
    // macOS sends no keyup for a key that was pressed with Meta.
    if (event.key === "Meta") abandon();
  });
  // Nor does any system once the window has lost the focus.
  on("blur", (event) => event.target === window && abandon());
  // Android names no key, so its class comes from what it did to the text.
  on("beforeinput", ({ data, inputType, isComposing }) => {
    const text = data ?? "";
    const shortened = inputType.startsWith("delete") || (isComposing && text.length < composed);
    if (unnamed) unnamed.key = shortened ? "backspace" : classOfText(text.slice(-1) || "Enter");
    composed = isComposing ? text.length : 0;
    unnamed = undefined;
  });
  on("input", (event) => {
    const { inputType = "insert", isComposing } = event as InputEvent;
    if (!expectsText && !isComposing && /^insert(?!FromPaste|FromDrop)/.test(inputType || "insert"))
      sinkOf(event)?.report("inserted");
    expectsText = false;
  });
  on("compositionend", (event) => usualDevice === "keyboard" && sinkOf(event)?.report("inserted"));
  for (const name of ["paste", "drop"] as const) on(name, (event) => sinkOf(event)?.report("pasted"));
  return abandon;
}
