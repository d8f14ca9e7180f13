// The type of each GET's answer, so that tsc holds the dashboard's script to the OpenAPI document.
import type { paths } from "./generated/api.js";

type Read<Body> = { get: { responses: { 200: { content: { "application/json": Body } } } } };

export type ReadPath = keyof paths;
export type Answer<Path extends ReadPath> = paths[Path] extends Read<infer Body> ? Body : never;
