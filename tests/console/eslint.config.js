// Paths are from the repository's root, where tests/suites/console runs it.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-var": "error" } },
  {
    files: ["node/src/api/console/assets/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "max-lines-per-function": ["error", 70],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Users' text must stay text: build elements with h().",
        })),
      ],
    },
  },
  { files: ["tests/console/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
