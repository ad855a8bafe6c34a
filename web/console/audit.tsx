import type { JSX } from "preact";
import { path } from "../shared/api.ts";
import { When } from "../shared/parts.tsx";
import { UserLink } from "./findings.tsx";
import { Await, type Loaded, Title, useLoaded } from "./loading.tsx";
import { Table } from "./table.tsx";

export interface Trail {
  entries: { id: string; time: number; actor: string; action: string; user?: string; user_key: string; finding?: string }[];
}

const DEEDS: Record<string, string> = {
  owner: "Marked as the owner",
  takeover: "Confirmed a takeover",
  reset: "Reset the profile",
  exempt: "Exempted",
  unexempt: "Ended the exemption",
  erase: "Erased",
};

export const AuditTable = ({ loaded }: { loaded: Loaded<Trail> }): JSX.Element => (
  <Await loaded={loaded}>
    {({ entries }) => (
      <Table
        rows={entries}
        id={(entry) => entry.id}
        empty="Nobody has done anything yet."
        columns={{
          When: (entry) => <When ms={entry.time} />,
          Who: (entry) => entry.actor,
          Did: (entry) =>
            entry.finding && entry.user ? (
              <a href={path`#/findings/${entry.finding}`}>{DEEDS[entry.action]}</a>
            ) : (
              DEEDS[entry.action]
            ),
          User: (entry) =>
            entry.user ? <UserLink user={entry.user} /> : <span class="quiet">erased ({entry.user_key.slice(0, 8)})</span>,
        }}
      />
    )}
  </Await>
);

export const AuditPage = (): JSX.Element => (
  <>
    <Title text="Audit trail" />
    <section class="card">
      <AuditTable loaded={useLoaded<Trail>("/v1/audit")} />
      <p class="quiet">The latest 200. A user's page has theirs, and the audit topic has all of the last 400 days.</p>
    </section>
  </>
);
