// trace_processor.js UI_FOLDER: Perfetto's trace processor, with its RPC stream on standard input
// and output. The build in Perfetto's UI expects to be a web worker, so this stands in for one.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const folder = process.argv[2];
const self = { location: { href: "" } };
const worker = {
  self,
  WorkerGlobalScope: class {},
  XMLHttpRequest: class {
    open(_method, name) {
      this.response = fs.readFileSync(path.join(folder, name));
    }
    send() {}
  },
  console: new console.Console(process.stderr),
  crypto: require("crypto").webcrypto,
  ...{ TextDecoder, URL, Uint8Array, performance, setTimeout, clearTimeout },
};
vm.runInNewContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

const port = { postMessage: (reply) => process.stdout.write(reply) };
self.onmessage({ data: port });
process.stdin.on("data", (request) => port.onmessage({ data: request }));
