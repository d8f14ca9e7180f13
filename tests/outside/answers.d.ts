// The types of the API's answers, so that tsc holds the pages' scripts to the OpenAPI document.
import type { components, paths } from "./generated/api.js";

type Read<Body> = { get: { responses: { 200: { content: { "application/json": Body } } } } };

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- Swagger UI ships no types.
export type Untyped = any;
export type Schemas = components["schemas"];
export type ReadPath = keyof paths;
export type Answer<Path extends ReadPath> = paths[Path] extends Read<infer Body> ? Body : never;
