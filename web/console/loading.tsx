import type { ComponentChildren, JSX } from "preact";
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { call, Refusal } from "../shared/api.ts";
import { Failure } from "../shared/parts.tsx";

const REFRESH_MS = 15_000;

export interface Loaded<Answer> {
  answer?: Answer;
  failure?: string;
  reload(): void;
}

/** Keeps an answer fresh while the page is looked at. */
export function useLoaded<Answer>(url: string): Loaded<Answer> {
  const [state, setState] = useState<{ answer?: Answer; failure?: string }>({});
  const latest = useRef(0);
  const reload = useCallback(async () => {
    const turn = ++latest.current;
    try {
      const answer = await call<Answer>(url);
      if (turn === latest.current) setState({ answer });
    } catch (error) {
      if (error instanceof Refusal && error.status === 401) location.reload();
      if (turn === latest.current) setState({ failure: (error as Error).message });
    }
  }, [url]);
  useEffect(() => {
    reload();
    const timer = setInterval(() => document.hidden || reload(), REFRESH_MS);
    return () => clearInterval(timer);
  }, [reload]);
  return { ...state, reload };
}

export function Await<Answer>({
  loaded,
  children,
}: {
  loaded: Loaded<Answer>;
  children: (answer: Answer) => ComponentChildren;
}): JSX.Element {
  if (loaded.answer) return <>{children(loaded.answer)}</>;
  return loaded.failure ? <Failure of={loaded.failure} /> : <p class="empty">Loading…</p>;
}

/** A page's heading, which takes the focus so that the keyboard and a screen reader start from it. */
export function Title({ text, children }: { text: string; children?: ComponentChildren }): JSX.Element {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${text} · Keyprint`;
    heading.current?.focus();
  }, [text]);
  return (
    <div class="row">
      <h1 ref={heading} tabIndex={-1}>
        {text}
      </h1>
      {children}
    </div>
  );
}
