// `remember`: gets the value, or the lease that lets this caller load it.
import { CurfewError } from "./errors.js";
import { putRequest, target } from "./requests.js";
import type { Answer, Transport } from "./transport.js";
import type { RememberOptions } from "./types.js";

const LEASES = "/v1/leases/";
const WAIT_MS = 5000;

export async function remember<T>(
  transport: Transport,
  key: string,
  loader: () => T | PromiseLike<T>,
  { hold, maxAge, ...rule }: RememberOptions,
): Promise<T> {
  let answer: Answer | undefined;
  try {
    // The first request does not wait, so that a Curfew that hangs is noticed in the usual time.
    for (let waitMs = 0; !answer || answer.status === 409; waitMs = WAIT_MS) {
      const leases = target(LEASES, key, { hold, maxAge, wait: waitMs });
      answer = await transport.send("read", { method: "POST", target: leases, waitMs, tolerate: "lease_held" });
    }
  } catch (error) {
    if (!(error instanceof CurfewError && error.isSurvivable)) throw error;
    transport.logger.warn(`Loading without Curfew: ${error.message}`);
    return loader();
  }
  if (answer.status === 200) return answer.value() as T;

  const { lease } = answer.json();
  let value: T;
  try {
    value = await loader();
  } catch (error) {
    const standIn = await release(transport, key, lease);
    if (!standIn) throw error;
    transport.logger.warn(`The loader failed, so the value from before stands in: ${String(error)}`);
    return standIn.value() as T;
  }

  try {
    // JSON has no undefined, and a stored null would come back as another value.
    if (value === undefined) await release(transport, key, lease);
    else await transport.send("once", putRequest(key, value, { ...rule, lease }));
  } catch (error) {
    await release(transport, key, lease);
    // 412: the key was written or deleted during the load. 422: its period ended meanwhile.
    // The value is right for this caller, who asked before that, but not for later ones.
    if (!(error instanceof CurfewError && (error.isSurvivable || error.status === 412 || error.status === 422)))
      throw error;
    if (error.isSurvivable) transport.logger.warn(`The loaded value may not be cached: ${error.message}`);
  }
  return value;
}

/** Hands the lease on, and returns the stand-in if there is one. If this fails, the hold runs out. */
async function release(transport: Transport, key: string, lease: string): Promise<Answer | undefined> {
  try {
    const answer = await transport.send("repeatable", { method: "DELETE", target: target(LEASES, key, { lease }) });
    return answer.status === 200 ? answer : undefined;
  } catch (error) {
    transport.logger.warn(`The lease was not handed on: ${String(error)}`);
    return undefined;
  }
}
