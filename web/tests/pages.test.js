import assert from "node:assert/strict";
import { test } from "node:test";
import { build, eventually, freeAddress, inspect, launch, newPage, serve, typist } from "./harness.js";

const [owner, stranger] = [typist(135, 230, 1), typist(65, 125, 2)];

test("the demo enrols, follows the risk, and leads to the finding", async () => {
  const server = await serve(["--demo"]);
  const page = await newPage();
  await page.goto(`${server.url}/demo/`);
  await inspect(page, "demo-consent");
  await page.getByRole("button", { name: "I agree" }).click();
  await page.getByRole("textbox").waitFor();
  await owner(page, 510);
  await page.getByText("500 keys enrolled").waitFor();
  await inspect(page, "demo-enrol");
  await page.getByRole("button", { name: "Start a session" }).click();
  await page.getByText("hand the keyboard").waitFor();
  await owner(page, 400);
  await page.getByRole("status").getByText("Low").waitFor();
  await stranger(page, 300);
  await page.getByRole("status").getByText("High").waitFor();
  await inspect(page, "demo");
  await page.getByRole("button", { name: "Triage the finding" }).click();
  await page.getByRole("heading", { name: "Typing unlike the account owner's" }).waitFor();
  await page.getByText("Keyprint demo").waitFor();
  await inspect(page, "finding");
});

test("the example application mints tokens, and steps up after a takeover", async () => {
  const address = await freeAddress();
  const server = await serve(["--origins", `http://${address}`, "--jwks", `http://${address}/jwks.json`]);
  const host = await launch(build("examples/host"), ["--listen", address, "--keyprint", server.url], /password (\S+)\n/);
  const page = await newPage();
  const send = async (state, answer) => {
    await page.evaluate("recorder.flush()");
    await eventually(state, async () => (await server.get("/v1/users/u1/overview")).sessions?.[0].state === state);
    await page.getByRole("button", { name: "Send" }).click();
    await page.getByText(answer).waitFor();
  };
  const signIn = async () => {
    await page.getByLabel("Password").fill(host.found);
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByLabel("Your note").click();
  };
  await page.goto(`http://${address}`);
  await page.getByLabel("Name").fill("u1");
  await page.getByLabel("Use the rhythm").check();
  await inspect(page, "host");
  await signIn();
  await owner(page, 1000);
  await send("low", "Sent. The session's risk is low.");
  await page.getByLabel("Your note").click();
  await stranger(page, 300);
  await send("high", "confirm that it is you");
  await signIn();
  await owner(page, 200);
  await send("low", "Sent. The session's risk is low.");
  assert.match(server.output, /Closed: the owner authenticated again.*"app_name":"Example notes"/);
});
