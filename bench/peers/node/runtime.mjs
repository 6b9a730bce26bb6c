// The least that a Lambda runtime must do. AWS's own costs more, so this favours the peers.
import { Agent, request } from "node:http";

const base = `http://${process.env.AWS_LAMBDA_RUNTIME_API}/2018-06-01/runtime/invocation`;
const agent = new Agent({ keepAlive: true });

function call(method, path, body) {
  return new Promise((resolve, reject) => {
    const sent = request(`${base}/${path}`, { method, agent }, (reply) => {
      const chunks = [];
      reply.on("data", (chunk) => chunks.push(chunk));
      reply.on("end", () => resolve([reply.headers, Buffer.concat(chunks).toString()]));
    });
    sent.on("error", reject).end(body);
  });
}

export async function run(handler) {
  for (;;) {
    const [headers, event] = await call("GET", "next");
    const deadline = Number(headers["lambda-runtime-deadline-ms"]);
    const context = { getRemainingTimeInMillis: () => deadline - Date.now() };
    const reply = JSON.stringify(await handler(JSON.parse(event), context));
    await call("POST", `${headers["lambda-runtime-aws-request-id"]}/response`, reply);
  }
}
