const recommended = require("@eslint/js").configs.recommended;
const globals = require("globals");

module.exports = [
  { ignores: ["build/"] },
  recommended,
  {
    files: ["src/**/*.js"],
    languageOptions: { sourceType: "module", globals: globals.browser },
    // Prettier wraps the code to the width of the C, but leaves comments and strings alone.
    rules: { "max-len": ["error", 110], "no-nested-ternary": "error" },
  },
  { files: ["*.js", "tests/**/*.js", "bench/**/*.js"], languageOptions: { sourceType: "commonjs", globals: { ...globals.node, ...globals.browser } } },
];
