import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, listen, newPage, scratch, serve, typist } from "./harness.js";

const CANARY = "quixotic zebras jump over my waffle kiosk ";

/** Its words as text or as bytes of legacy key codes, those codes as numbers, and any letter's W3C code. */
function leaks(content) {
  const codes = new RegExp([...Buffer.from("QUIXOTIC")].join("\\D{1,80}"));
  return [/quixotic|zebras|waffle/i, /"Key[A-Z]"|KeyQ.{0,80}KeyU/s, codes].some((pattern) => pattern.test(content));
}

async function typeCanary(flags) {
  let server;
  const site = await listen((_, response) =>
    response.setHeader("Content-Type", "text/html").end(`<textarea></textarea><script src="${server.url}/recorder.js"></script>`),
  );
  const env = { OTEL_TRACES_EXPORTER: "console", OTEL_TRACES_SAMPLER: "always_on", OTEL_METRICS_EXPORTER: "console" };
  server = await serve(["--origins", site.url, "--log-level", "debug", ...flags], env);
  const page = await newPage();
  let requests = "";
  page.on("request", (request) => (requests += request.url() + request.postData()));
  await page.goto(site.url);
  await page.evaluate(
    (token) => {
      window.recorder = Keyprint.createRecorder({ token: () => token });
      recorder.consent(true);
    },
    server.token("--user", "canary", "--session", "s", "--enrol"),
  );
  await page.focus("textarea");
  await typist(90, 200, 1)(page, CANARY.repeat(10));
  assert.equal(await page.inputValue("textarea"), CANARY.repeat(10));
  await page.evaluate(() => recorder.flush());
  await eventually("the decisions", async () => (await server.get("/v1/sessions/s")).keys === 400);
  await server.stop();
  assert.match(requests, /"key":"left"/);
  assert.match(server.output, /process scorer/);
  return { server, places: { requests, "logs, traces and metrics": server.output } };
}

function assertClean(places) {
  for (const [place, content] of Object.entries(places)) assert.ok(content.length > 1000 && !leaks(content), place);
}

test("the search would find the canary if key identities were sent and kept", async () => {
  const server = await serve(["--key-identities"]);
  const keys = [..."QUIXOTIC"].map((letter, i) => ({ key: `Key${letter}`, press: 200 * i, release: 200 * i + 80 }));
  const body = JSON.stringify({ stream: "t", seq: 0, keys });
  await fetch(`${server.url}/v1/keystrokes`, {
    method: "POST",
    body,
    headers: { Authorization: `Bearer ${server.token("--user", "u", "--session", "s")}` },
  });
  assert.ok(leaks(body) && leaks(readFileSync(join(server.data, "keyprint.db"), "latin1")));
});

test("the canary is in no request, log, trace or embedded file, even with identities allowed", async () => {
  const { server, places } = await typeCanary(["--key-identities"]);
  assertClean({ ...places, file: readFileSync(join(server.data, "keyprint.db"), "latin1") });
});

const { TEST_KAFKA, TEST_REDIS } = process.env;

test("nor in any topic, or in Redis", { skip: !TEST_KAFKA && "run through scripts/services" }, async () => {
  const prefix = randomUUID();
  const { places } = await typeCanary([
    "--kafka",
    TEST_KAFKA,
    "--redis",
    TEST_REDIS,
    "--topic-prefix",
    prefix,
    "--partitions",
    "1",
  ]);
  const read = (program, ...args) => execFileSync(program, args, { encoding: "latin1", maxBuffer: 1 << 28, stdio: "pipe" });
  const topics = read("kcat", "-b", TEST_KAFKA, "-L").match(new RegExp(`${prefix}[^"]+`, "g"));
  assert.ok(topics.length > 10);
  read("redis-cli", "-u", TEST_REDIS, "config", "set", "rdbcompression", "no");
  read("redis-cli", "-u", TEST_REDIS, "--rdb", join(scratch, "dump.rdb"));
  assertClean({
    ...places,
    topics: topics.map((topic) => read("kcat", "-b", TEST_KAFKA, "-C", "-e", "-q", "-t", topic, "-f", "%k %h %s\n")).join(""),
    redis: readFileSync(join(scratch, "dump.rdb"), "latin1"),
  });
});
