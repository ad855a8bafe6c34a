import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { createRecorder } from "../recorder/recorder.ts";
import { call, type Profile, path, type Status, type Story } from "../shared/api.ts";
import { Badge, Brand, Card, Failure, Reasons } from "../shared/parts.tsx";
import { Rhythm } from "../shared/rhythm.tsx";
import { Timeline } from "../shared/timeline.tsx";

declare const Keyprint: { createRecorder: typeof createRecorder };

const ENROL_KEYS = 500;
const POLL_MS = 700;

/** What a host application would know. Enrolment and the work after it are two sessions. */
const visit = { user: "", session: "", enrol: false };
let adminToken = "";

async function fetchToken(): Promise<string> {
  const { user, typist, admin } = await call<{ user: string; typist: string; admin: string }>("tokens", { body: visit });
  visit.user = user;
  adminToken = admin;
  return typist;
}

const recorder = Keyprint.createRecorder({ token: fetchToken });

function begin(enrol: boolean): void {
  Object.assign(visit, { enrol, session: `demo-${crypto.randomUUID().slice(0, 8)}` });
  recorder.refresh();
}

interface Seen {
  profile?: Profile;
  live?: { status: Status; story: Story };
}

async function look(): Promise<Seen> {
  // Neither is there before the first keys.
  const get = <Answer,>(url: string) => call<Answer>(url, { token: adminToken }).catch(() => undefined);
  return visit.enrol
    ? { profile: await get<Profile>(path`/v1/users/${visit.user}`) }
    : { live: await get<Seen["live"]>(path`/v1/users/${visit.user}/sessions/${visit.session}`) };
}

async function openConsole(finding?: string): Promise<void> {
  await fetchToken();
  await call("/console/session", { method: "POST", token: adminToken });
  location.assign(finding ? path`/console/#/findings/${finding}` : "/console/");
}

const Pad = ({ label }: { label: string }): JSX.Element => (
  <label>
    {label}
    <textarea rows={7} ref={(pad) => void (pad && !pad.value && pad.focus())} />
  </label>
);

function Enrol({ profile, next }: { profile?: Profile; next(): void }): JSX.Element {
  const { keys = 0, ready = false } = profile?.enrolments[0] ?? {};
  return (
    <Card title="1. Enrol">
      <div class="stack">
        <Pad label="Write in your own words, as you always do: what you did last weekend, say. Typos are fine." />
        <progress max={ENROL_KEYS} value={keys} aria-label="Keys enrolled" />
        <div class="row">
          <span role="status">{keys} keys enrolled. 250 will do, and 500 are better.</span>
          <button type="button" class="primary end" disabled={!ready} onClick={next}>
            Start a session
          </button>
        </div>
      </div>
    </Card>
  );
}

function Watch({ live }: Seen): JSX.Element {
  const { state = "unknown", reasons = ["nothing has been typed yet"], finding } = live?.status ?? {};
  return (
    <div class="columns">
      <div class="stack">
        <Card title="2. Keep typing, then hand the keyboard to someone else">
          <Pad label="Any text will do. It takes about three sentences to notice a stranger." />
        </Card>
        <Card title="Timeline">{live ? <Timeline story={live.story} /> : <p class="empty">A window takes 50 keys.</p>}</Card>
      </div>
      <Card title="Risk">
        <div class="stack">
          <div class="verdict" role="status">
            <Badge of={state} />
          </div>
          <Reasons of={reasons} />
          <Rhythm traits={live?.story.traits ?? []} />
          {finding && (
            <button type="button" class="primary" onClick={() => openConsole(finding)}>
              Triage the finding
            </button>
          )}
        </div>
      </Card>
    </div>
  );
}

function Demo(): JSX.Element {
  const [step, setStep] = useState<"consent" | "enrol" | "watch">("consent");
  const [seen, setSeen] = useState<Seen>({});
  const [failure, setFailure] = useState<string>();
  useEffect(() => {
    const timer = setInterval(() => step === "consent" || look().then(setSeen), POLL_MS);
    return () => clearInterval(timer);
  }, [step]);

  async function agree(): Promise<void> {
    begin(true);
    await fetchToken();
    recorder.consent(true);
    setStep("enrol");
  }

  function work(): void {
    begin(false);
    setStep("watch");
  }

  return (
    <>
      <header>
        <Brand />
        <nav aria-label="Demo" />
        <button type="button" onClick={() => openConsole()}>
          Open the console
        </button>
      </header>
      <main>
        <h1>Is it still you at the keyboard?</h1>
        <Failure of={failure} />
        {step === "consent" && (
          <Card title="Before you begin">
            <p>
              This page will send when each key goes down and up, and its class, such as “a letter of the left hand”, to the
              Keyprint on this machine. It never sends the text. The rhythm is biometric data; you can erase it in the console.
            </p>
            <button type="button" class="primary" onClick={() => agree().catch((error) => setFailure(error.message))}>
              I agree
            </button>
          </Card>
        )}
        {step === "enrol" && <Enrol profile={seen.profile} next={work} />}
        {step === "watch" && <Watch live={seen.live} />}
      </main>
    </>
  );
}

render(<Demo />, document.body);
