export { Curfew } from "./curfew.js";
export { CurfewError, LimitReachedError, OutcomeUnknownError, UnavailableError } from "./errors.js";
export type * from "./types.js";
