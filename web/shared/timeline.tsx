import type { JSX } from "preact";
import type { Point, Story } from "./api.ts";

const WIDTH = 720;
const LEFT = 40;
const RIGHT = WIDTH - 62;
const DISTANCE = { top: 44, bottom: 134 };
const SUM = { top: 176, bottom: 276 };

/** Each window's distance above, and the evidence that they add up to below. */
export function Timeline({ story }: { story: Story }): JSX.Element {
  const { points, change, medium, high } = story;
  if (!points.length) return <p class="empty">No window has been decided yet. One takes 50 keys.</p>;
  const step = (RIGHT - LEFT) / Math.max(points.length, 8);
  const x = (i: number) => LEFT + (i + 0.5) * step;
  const farthest = Math.max(1.5, ...points.map((point) => Math.min(point.distance, 2)));
  const yDistance = (value: number) =>
    DISTANCE.bottom - (Math.min(value, farthest) / farthest) * (DISTANCE.bottom - DISTANCE.top);
  const ySum = (value: number) => SUM.bottom - Math.min(1, value / (1.3 * high)) * (SUM.bottom - SUM.top);
  const level = (sum: number) => (sum >= high ? "high" : sum >= medium ? "medium" : "low");
  const counted = (point: Point) => point.outcome === "compared";
  const line = points.flatMap((point, i) => (counted(point) ? `${x(i)},${yDistance(point.distance)}` : [])).join(" ");
  const changed = points[change];
  const changeX = x(change) - step / 2;
  const late = changeX > WIDTH / 2;
  const summary = changed ? `The typing changed in the window that ended at key ${changed.keys}.` : "No evidence is outstanding.";

  return (
    <>
      <svg
        class="timeline"
        viewBox={`0 0 ${WIDTH} 304`}
        role="img"
        aria-label={`Distance and evidence of ${points.length} windows. ${summary}`}
      >
        <text class="heading" x="0" y={DISTANCE.top - 12}>
          Distance from the profile
        </text>
        <text class="heading" x="0" y={SUM.top - 12}>
          Evidence so far
        </text>
        {[0, 0.5, 1, 1.5].map((value) => (
          <g key={value}>
            <line class="grid" x1={LEFT} x2={RIGHT} y1={yDistance(value)} y2={yDistance(value)} />
            <text x={LEFT - 8} y={yDistance(value) + 4} text-anchor="end">
              {value.toFixed(1)}
            </text>
          </g>
        ))}
        <line class="grid" x1={LEFT} x2={RIGHT} y1={SUM.bottom} y2={SUM.bottom} />
        <polyline class="trace" points={line} />
        {points.map((point, i) => (
          <g key={`${point.time}-${point.keys}`}>
            <title>{`Key ${point.keys}: ${point.outcome}, distance ${point.distance.toFixed(2)}, evidence ${point.evidence.toFixed(1)}`}</title>
            <circle
              class={counted(point) ? (point.evidence > 0 ? "high" : "low") : "skipped"}
              cx={x(i)}
              cy={yDistance(point.distance)}
              r="4.5"
            />
            <rect
              class={level(point.sum)}
              x={x(i) - step * 0.32}
              width={step * 0.64}
              y={ySum(point.sum) - 2}
              height={SUM.bottom - ySum(point.sum) + 2}
              rx="2"
            />
            {i % Math.ceil(points.length / 12) === 0 && (
              <text x={x(i)} y={SUM.bottom + 18} text-anchor="middle">
                {point.keys}
              </text>
            )}
          </g>
        ))}
        <text x={RIGHT + 8} y={SUM.bottom + 18}>
          keys
        </text>
        {Object.entries(medium < high ? { medium, high } : { high }).map(([name, value]) => (
          <g key={name}>
            <line class="threshold" x1={LEFT} x2={RIGHT} y1={ySum(value)} y2={ySum(value)} />
            <text x={RIGHT + 8} y={ySum(value) + 4}>
              {name}
            </text>
          </g>
        ))}
        {changed && (
          <g class="change">
            <line x1={changeX} x2={changeX} y1={changeX < 180 ? DISTANCE.top : 2} y2={SUM.bottom} />
            <text x={changeX + (late ? -8 : 8)} y="13" text-anchor={late ? "end" : "start"}>
              Typing changed, {new Date(changed.time).toLocaleTimeString()}
            </text>
          </g>
        )}
      </svg>
      <details>
        <summary>The same as a table</summary>
        <table>
          <thead>
            <tr>
              {["Time", "Keys", "Outcome", "Distance", "Evidence", "Sum"].map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {points.map((point) => (
              <tr key={`${point.time}-${point.keys}`}>
                <td>{new Date(point.time).toLocaleTimeString()}</td>
                <td>{point.keys}</td>
                <td>{point.outcome.replace("_", " ")}</td>
                <td>{point.distance.toFixed(2)}</td>
                <td>{point.evidence.toFixed(1)}</td>
                <td>{point.sum.toFixed(1)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </details>
    </>
  );
}
