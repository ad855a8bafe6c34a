import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type Finding, path } from "../shared/api.ts";
import { Badge, When } from "../shared/parts.tsx";
import { Await, Title, useLoaded } from "./loading.tsx";
import { Table } from "./table.tsx";

const PAGE_SIZE = 50;
const STATUSES = { "": "Any", open: "Open", closed: "Closed", owner: "Was the owner", takeover: "Confirmed takeover" };

export interface Listing {
  findings: Finding[];
  total: number;
  open: Record<string, number>;
}

export const UserLink = ({ user }: { user: string }): JSX.Element => <a href={path`#/users/${user}`}>{user}</a>;

export const FindingTable = ({ findings }: { findings: Finding[] }): JSX.Element => (
  <Table
    rows={findings}
    id={(finding) => finding.uid}
    empty="No findings."
    columns={{
      Risk: (finding) => <Badge of={finding.risk} />,
      Finding: (finding) => <a href={path`#/findings/${finding.uid}`}>{finding.title}</a>,
      User: (finding) => <UserLink user={finding.user} />,
      Opened: (finding) => <When ms={finding.opened} />,
      Status: (finding) => (
        <>
          <Badge of={finding.status} /> {finding.shadow && <Badge of="shadow" />}
        </>
      ),
    }}
  />
);

/** The search is in the address, so that it can be shared and returned to. */
export function Findings({ search }: { search: URLSearchParams }): JSX.Element {
  const query = new URLSearchParams(search);
  for (const bound of ["from", "to"]) {
    const local = new Date(search.get(bound) ?? "");
    query.set(bound, Number.isNaN(local.getTime()) ? "" : local.toISOString());
  }
  const loaded = useLoaded<Listing>(`/v1/findings?${query}`);
  const page = Number(search.get("page"));
  const user = search.get("user");
  const [status, setStatus] = useState("");
  const searched = search.get("status") ?? "";
  useEffect(() => setStatus(searched), [searched]);
  const pageLink = (to: number) => `#/findings?${new URLSearchParams({ ...Object.fromEntries(search), page: String(to) })}`;

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const fields = [...new FormData(event.currentTarget as HTMLFormElement)].map(([name, value]) => [name, String(value)]);
    location.hash = `/findings?${new URLSearchParams(fields.filter(([, value]) => value))}`;
    loaded.reload();
  }

  return (
    <>
      <Title text="Findings" />
      <div class="tiles">
        {Object.entries({ high: "Open, high risk", medium: "Open, medium risk", info: "Open, for information" }).map(
          ([risk, label]) => (
            <div key={risk} class={`card ${risk}`}>
              <b>{loaded.answer ? (loaded.answer.open[risk] ?? 0) : "–"}</b>
              <span class="quiet">{label}</span>
            </div>
          ),
        )}
      </div>
      <section class="card">
        <form key={String(search)} class="row fields" onSubmit={submit}>
          <label>
            User id
            <input name="user" type="search" defaultValue={user ?? ""} />
          </label>
          <label>
            Status
            <select name="status" value={status} onChange={(event) => setStatus(event.currentTarget.value)}>
              {Object.entries(STATUSES).map(([value, label]) => (
                <option key={value} value={value}>
                  {label}
                </option>
              ))}
            </select>
          </label>
          <label>
            Opened from
            <input name="from" type="datetime-local" defaultValue={search.get("from") ?? ""} />
          </label>
          <label>
            Until
            <input name="to" type="datetime-local" defaultValue={search.get("to") ?? ""} />
          </label>
          <button type="submit" class="primary">
            Search
          </button>
          {user && <a href={path`#/users/${user}`}>This user's profiles</a>}
        </form>
        <Await loaded={loaded}>
          {({ findings, total }) => (
            <>
              <FindingTable findings={findings} />
              <p class="row quiet">
                {total} in all, the highest risk first.
                {page > 0 && <a href={pageLink(page - 1)}>Previous</a>}
                {(page + 1) * PAGE_SIZE < total && <a href={pageLink(page + 1)}>Next</a>}
              </p>
            </>
          )}
        </Await>
      </section>
    </>
  );
}
