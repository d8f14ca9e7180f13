// Lints the dashboard's script, which `run` copies out of its page, and the TypeScript here.
import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: ["generated/*", "!generated/dashboard.js"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    files: ["generated/dashboard.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property, message: "Key names must stay text." }))],
    },
  },
];
