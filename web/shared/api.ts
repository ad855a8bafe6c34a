// The routes' answers, as in schemas/openapi.yaml.

export interface Point {
  time: number;
  keys: number;
  outcome: string;
  distance: number;
  evidence: number;
  sum: number;
}

export interface Trait {
  name: "hold" | "gap" | "overlap";
  unit: string;
  seen: number;
  usual: number;
  differs: boolean;
}

export interface Story {
  reasons: string[];
  points: Point[];
  change: number;
  medium: number;
  high: number;
  traits: Trait[];
  device: string;
  address?: string;
  browser?: string;
  application?: string;
  model?: string;
  policy?: string;
}

export interface Finding {
  uid: string;
  user: string;
  session: string;
  title: string;
  risk: string;
  status: string;
  opened: number;
  closure?: string;
  shadow: boolean;
  judge?: string;
  note?: string;
}

export interface Status {
  user: string;
  session: string;
  state: string;
  keys: number;
  reasons: string[];
  finding?: string;
}

export interface Profile {
  enrolments: { device: string; phrase?: string; keys?: number; samples?: number; ready: boolean }[];
  exemption?: { until: number; actor: string; note?: string };
}

export class Refusal extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

/** Builds a path in which each value stays one segment. */
export const path = (parts: TemplateStringsArray, ...values: string[]): string =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export async function call<Answer>(
  url: string,
  options: { method?: string; body?: object; token?: string } = {},
): Promise<Answer> {
  const response = await fetch(url, {
    method: options.method ?? (options.body ? "POST" : "GET"),
    body: JSON.stringify(options.body),
    headers: options.token ? { Authorization: `Bearer ${options.token}` } : {},
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refusal(response.status, answer.detail ?? `the answer was ${response.status}`);
  return answer;
}
