import type { JSX } from "preact";
import { type Profile, path, type Status } from "../shared/api.ts";
import { Badge, Card, sentence, When } from "../shared/parts.tsx";
import { AuditTable, type Trail } from "./audit.tsx";
import { Decide } from "./decide.tsx";
import { FindingTable, type Listing } from "./findings.tsx";
import { Await, Title, useLoaded } from "./loading.tsx";
import { Table } from "./table.tsx";

interface Overview {
  profile: Profile;
  sessions: (Status & { used: number; device: string; address?: string })[];
}

function Manage({ user, exempt, done }: { user: string; exempt: boolean; done(): void }): JSX.Element {
  const url = path`/v1/users/${user}/actions`;
  return (
    <Card title="Manage">
      <div class="row">
        <Decide
          url={url}
          done={done}
          action="reset"
          label="Reset"
          effect="The profiles are dropped and open findings close. Vouched typing enrols the user anew."
        />
        {exempt ? (
          <Decide url={url} done={done} action="unexempt" label="End exemption" effect="The user's typing is judged again." />
        ) : (
          <Decide
            url={url}
            done={done}
            action="exempt"
            label="Exempt"
            effect="For an injury or a shared account: sessions stay unknown, raise no finding and teach the profile nothing."
          />
        )}
        <Decide
          danger
          url={url}
          done={() => location.assign("#/audit")}
          action="erase"
          label="Erase"
          effect="Profiles, sessions and findings are erased, and the user's present tokens become void. This cannot be undone."
        />
      </div>
    </Card>
  );
}

export function UserPage({ user, admin }: { user: string; admin: boolean }): JSX.Element {
  const overview = useLoaded<Overview>(path`/v1/users/${user}/overview`);
  const findings = useLoaded<Listing>(path`/v1/findings?user=${user}`);
  const trail = useLoaded<Trail>(path`/v1/audit?user=${user}`);
  const reload = () => {
    for (const each of [overview, findings, trail]) each.reload();
  };
  const exemption = overview.answer?.profile.exemption;
  return (
    <>
      <Title text={user}>{exemption && <Badge of="exempt" />}</Title>
      <Await loaded={overview}>
        {({ profile, sessions }) => (
          <div class="columns">
            <div class="stack">
              <Card title="Findings">
                <Await loaded={findings}>{(listing) => <FindingTable findings={listing.findings} />}</Await>
              </Card>
              <Card title="Sessions of the last week">
                <Table
                  rows={sessions}
                  id={(session) => session.session}
                  empty="None."
                  columns={{
                    State: (session) => <Badge of={session.state} />,
                    Session: ({ session }) => <a href={path`#/users/${user}/sessions/${session}`}>{session}</a>,
                    Keys: (session) => session.keys,
                    Address: (session) => session.address,
                    "Last typed": (session) => <When ms={session.used} />,
                  }}
                />
              </Card>
              <Card title="Audit trail">
                <AuditTable loaded={trail} />
              </Card>
            </div>
            <div class="stack">
              <Card title="Profiles">
                <Table
                  rows={profile.enrolments}
                  id={(enrolment) => String(profile.enrolments.indexOf(enrolment))}
                  empty="Nothing is enrolled."
                  columns={{
                    Of: ({ device, phrase }) => sentence(phrase ? `phrase “${phrase}”, ${device}` : device),
                    Enrolled: ({ keys, samples }) => (samples ? `${samples} samples` : `${keys} keys`),
                    State: ({ ready }) => <Badge of={ready ? "ready" : "learning"} />,
                  }}
                />
                {exemption && (
                  <p>
                    Exempt until <When ms={exemption.until} />, by {exemption.actor}
                    {exemption.note ? `: ${exemption.note}` : "."}
                  </p>
                )}
              </Card>
              {admin && <Manage user={user} exempt={!!exemption} done={reload} />}
            </div>
          </div>
        )}
      </Await>
    </>
  );
}
