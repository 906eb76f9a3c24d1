import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(js.configs.recommended, typescript.configs.recommended, {
  languageOptions: {
    globals: { console: "readonly", process: "readonly", URL: "readonly" },
    parserOptions: { tsconfigRootDir: import.meta.dirname },
  },
  // A handle that is taken only for `fetch` is named like `_api`.
  rules: { "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_" }] },
});
