import js from "@eslint/js";
import globals from "globals";

const readsMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "write"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...readsMarkup.map((property) => ({ property, message: "Text from a log must stay text." })),
      ],
      "no-shadow": "error",
      "prefer-const": "error",
    },
  },
  { files: ["**/*.test.js", "**/support.js"], languageOptions: { globals: globals.node } },
];
