import type { ComponentChildren, JSX } from "preact";
import { type Finding, path, type Status, type Story } from "../shared/api.ts";
import { Badge, Card, Reasons, sentence, When } from "../shared/parts.tsx";
import { Rhythm } from "../shared/rhythm.tsx";
import { Timeline } from "../shared/timeline.tsx";
import { Decide } from "./decide.tsx";
import { UserLink } from "./findings.tsx";
import { Await, Title, useLoaded } from "./loading.tsx";

interface Props {
  story: Story;
  reasons: string[];
  facts: Record<string, ComponentChildren>;
  children?: ComponentChildren;
}

function Told({ story, reasons, facts, children }: Props): JSX.Element {
  const { device, address, browser, application, model, policy } = story;
  return (
    <div class="columns">
      <div class="stack">
        <Card title="Why">
          <Reasons of={reasons.length ? reasons : ["the typing is like the owner's"]} />
          <Rhythm traits={story.traits} />
        </Card>
        <Card title="Timeline">
          <Timeline story={story} />
        </Card>
      </div>
      <div class="stack">
        {children}
        <Card title="Details">
          <dl>
            {Object.entries({ ...facts, application, address, browser, device, model, policy }).flatMap(([name, value]) =>
              value ? [<dt key={name}>{sentence(name)}</dt>, <dd key={`${name} value`}>{value}</dd>] : [],
            )}
          </dl>
        </Card>
      </div>
    </div>
  );
}

export function FindingPage({ uid }: { uid: string }): JSX.Element {
  const loaded = useLoaded<Finding & Story & { trace?: string }>(path`/v1/findings/${uid}`);
  const verdict = { url: path`/v1/findings/${uid}/verdict`, done: loaded.reload };
  return (
    <Await loaded={loaded}>
      {(finding) => (
        <>
          <Title text={finding.title}>
            <Badge of={finding.risk} /> <Badge of={finding.status} /> {finding.shadow && <Badge of="shadow" />}
          </Title>
          <Told
            story={finding}
            reasons={finding.reasons}
            facts={{
              user: <UserLink user={finding.user} />,
              session: <a href={path`#/users/${finding.user}/sessions/${finding.session}`}>{finding.session}</a>,
              opened: <When ms={finding.opened} />,
              closed: finding.closure,
              finding: <code>{finding.uid}</code>,
              trace: finding.trace && <code>{finding.trace}</code>,
            }}
          >
            <Card title="Verdict">
              <p class="quiet">
                {finding.judge
                  ? `Given by ${finding.judge}${finding.note ? `: ${finding.note}` : "."}`
                  : "Ask the owner, through a channel other than this session."}
              </p>
              <div class="row">
                <Decide
                  {...verdict}
                  action="owner"
                  label="Was the owner"
                  effect="The finding closes, and the session starts afresh."
                />
                <Decide
                  {...verdict}
                  danger
                  action="takeover"
                  label="Confirmed takeover"
                  effect="Whatever this session added to the profile is taken out. If the finding is open, the session stays high until the owner authenticates again."
                />
              </div>
            </Card>
          </Told>
        </>
      )}
    </Await>
  );
}

export function SessionPage({ user, session }: { user: string; session: string }): JSX.Element {
  const loaded = useLoaded<{ status: Status; story: Story }>(path`/v1/users/${user}/sessions/${session}`);
  return (
    <Await loaded={loaded}>
      {({ status, story }) => (
        <>
          <Title text={`Session ${session}`}>
            <Badge of={status.state} />
          </Title>
          <Told
            story={story}
            reasons={status.reasons}
            facts={{
              user: <UserLink user={user} />,
              keys: status.keys,
              finding: status.finding && <a href={path`#/findings/${status.finding}`}>Open</a>,
            }}
          />
        </>
      )}
    </Await>
  );
}
