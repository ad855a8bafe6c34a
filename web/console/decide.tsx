import type { JSX } from "preact";
import { useId, useRef, useState } from "preact/hooks";
import { call } from "../shared/api.ts";
import { Failure } from "../shared/parts.tsx";

interface Props {
  url: string;
  action: string;
  label: string;
  /** What will happen, for the dialog. */
  effect: string;
  danger?: boolean;
  done(): void;
}

/** A button that asks before it sends an action. */
export function Decide({ url, action, label, effect, danger, done }: Props): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const [failure, setFailure] = useState<string>();
  const [busy, setBusy] = useState(false);

  async function submit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const fields = new FormData(form);
    setBusy(true);
    try {
      const { applied } = await call<{ applied: boolean }>(url, {
        body: { action, note: fields.get("note") ?? "", days: Number(fields.get("days")) },
      });
      if (!applied) return setFailure("it is recorded and will take effect, but the pipeline is behind");
      form.reset();
      setFailure(undefined);
      dialog.current?.close();
      done();
    } catch (error) {
      setFailure((error as Error).message);
    } finally {
      setBusy(false);
    }
  }

  return (
    <>
      <button type="button" class={danger ? "danger" : ""} onClick={() => dialog.current?.showModal()}>
        {label}
      </button>
      <dialog ref={dialog} class="card" aria-labelledby={heading}>
        <form class="stack" onSubmit={submit}>
          <div>
            <h2 id={heading}>{label}</h2>
            {effect}
          </div>
          {action === "exempt" && (
            <label>
              For how many days
              <input name="days" type="number" min="1" max="365" defaultValue="30" required />
            </label>
          )}
          {["owner", "takeover", "exempt"].includes(action) && (
            <label>
              Note (optional)
              <input name="note" maxLength={250} autocomplete="off" />
            </label>
          )}
          <Failure of={failure} />
          <div class="row">
            <button type="button" class="end" onClick={() => dialog.current?.close()}>
              Cancel
            </button>
            <button type="submit" class={danger ? "danger" : "primary"} disabled={busy}>
              Confirm
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}
