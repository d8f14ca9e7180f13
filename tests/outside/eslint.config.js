// Lints the scripts of the dashboard and Swagger UI, which `run` copies here, and the TypeScript.
import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: ["generated/*", "!generated/pages"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    files: ["generated/pages/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property, message: "Keys and values must stay text." }))],
    },
  },
];
