import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call } from "../shared/api.ts";
import { Brand, Failure } from "../shared/parts.tsx";
import { AuditPage } from "./audit.tsx";
import { Findings } from "./findings.tsx";
import { Login, type Visitor } from "./login.tsx";
import { FindingPage, SessionPage } from "./story.tsx";
import { UserPage } from "./user.tsx";

function Page({ address, admin }: { address: URL; admin: boolean }): JSX.Element {
  const [, section, id, , session] = address.pathname.split("/").map(decodeURIComponent);
  if (section === "audit") return <AuditPage />;
  if (section === "users" && id)
    return session ? <SessionPage user={id} session={session} /> : <UserPage user={id} admin={admin} />;
  return id ? <FindingPage uid={id} /> : <Findings search={address.searchParams} />;
}

function Console({ first }: { first: Visitor }): JSX.Element {
  const [visitor, setVisitor] = useState(first);
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  if (!visitor.role) return <Login sso={visitor.sso} signedIn={setVisitor} />;
  const address = new URL(hash.slice(1) || "/findings", location.origin);
  return (
    <>
      <header>
        <Brand />
        <nav>
          {Object.entries({ "/findings": "Findings", "/audit": "Audit trail" }).map(([to, name]) => (
            <a key={to} href={`#${to}`} aria-current={address.pathname.startsWith(to) ? "page" : undefined}>
              {name}
            </a>
          ))}
        </nav>
        <span class="quiet">
          {visitor.name} · {visitor.role}
        </span>
        <button type="button" onClick={() => call("session", { method: "DELETE" }).then(() => setVisitor({ sso: visitor.sso }))}>
          Sign out
        </button>
      </header>
      <main>
        <Page key={address.pathname} address={address} admin={visitor.role === "admin"} />
      </main>
    </>
  );
}

call<Visitor>("session").then(
  (visitor) => render(<Console first={visitor} />, document.body),
  (error) => render(<Failure of={error.message} />, document.body),
);
