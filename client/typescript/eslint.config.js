// Run from the repository's root, so that it also covers the programs that use this package.
// typescript-eslint needs the JavaScript API of TypeScript 6, so `typescript` is that, and `tsc` is TypeScript 7.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["**/dist", "**/generated", "**/.venv"]),
  js.configs.recommended,
  typescript.configs.strict,
  {
    files: ["client/typescript/src/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
  },
);
