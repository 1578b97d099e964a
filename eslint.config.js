import js from "@eslint/js";
import globals from "globals";
import tsconfig from "./tsconfig.json" with { type: "json" };

export default [
  // `exclude` lists the scripts that predate these checks.
  { ignores: [".venv/", ...tsconfig.exclude] },
  js.configs.recommended,
  {
    files: ["assets/**/*.js"],
    languageOptions: {
      sourceType: "script",
      globals: { ...globals.browser, boldtile: "readonly", dash_clientside: "readonly" },
    },
  },
];
