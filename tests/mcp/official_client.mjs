// Usage: node official_client.mjs NYXBOX WORKSPACE MARK, beside the SDK's node_modules.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, workspace, mark] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
const errors = [];
client.onerror = (error) => errors.push(error);
const args = ["mcp", "--workspace", workspace, "--max-shown", "2K"];
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const call = (name, given, options) => client.callTool({ name, arguments: given }, undefined, options);

// Once it has the list, the client checks each result against the tool's output schema.
const { tools } = await client.listTools();
for (const name of ["run", "verify"]) assert(tools.some((tool) => tool.name === name), name);

const ran = (await call("run", { command: "seq 100000; exit 3" })).structuredContent;
assert.equal(ran.exit_code, 3);
assert.match(ran.stdout, /^1\n2\n.*bytes left out.*\n100000\n$/s);

const refused = await call("run", { command: "true", allow_network: true });
assert(refused.isError);
assert.equal(refused.structuredContent.error.kind, "config");

writeFileSync(`${workspace}/secret`, "top-marker");
const finding = {
  finding_id: "f",
  spec: { lang: "sh", invoke: "cat @PAYLOAD" },
  vuln_payload: "secret",
  benign_payload: "/dev/null",
  oracle: { kind: "OutputContains", marker: "top-marker" },
};
assert.equal((await call("verify", { finding })).structuredContent.verdict, "Confirmed");

// The child holds a lock, which comes free only when it dies.
const abort = new AbortController();
const argv = ["flock", "lock", "sh", "-c", ": >started; sleep 600; :", mark];
const long = call("run", { argv }, { signal: abort.signal });
while (!existsSync(`${workspace}/started`)) await sleep(20);
assert.equal((await call("run", { command: "flock -n lock true" })).structuredContent.exit_code, 1);
abort.abort();
await assert.rejects(long);
assert.equal((await call("run", { command: "flock lock true" })).structuredContent.exit_code, 0);

await client.close();
assert.deepEqual(errors, []);
console.log("passed");
