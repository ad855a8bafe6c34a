import type { JSX } from "preact";
import type { Trait } from "./api.ts";

const NAMES = { hold: "Key held for", gap: "Time between keys", overlap: "Keys that overlap" };

/** Holds, gaps and overlap, each beside the owner's. */
export function Rhythm({ traits }: { traits: Trait[] }): JSX.Element {
  return (
    <div class="rhythm">
      {traits.map((trait) => {
        const scale = trait.unit === "%" ? 100 : 1.1 * Math.max(trait.seen, trait.usual, 1);
        return (
          <figure key={trait.name}>
            <figcaption>
              {NAMES[trait.name]} {trait.differs && <span class="badge high">Differs</span>}
            </figcaption>
            {Object.entries({ Owner: trait.usual, Seen: trait.seen }).map(([whose, value]) => (
              <div key={whose} class="measure">
                <span>{whose}</span>
                <span class="track">
                  <span
                    class={whose === "Owner" ? "usual" : trait.differs ? "high" : "low"}
                    style={{ width: `${(100 * value) / scale}%` }}
                  />
                </span>
                <b>
                  {Math.round(value)} {trait.unit}
                </b>
              </div>
            ))}
          </figure>
        );
      })}
    </div>
  );
}
