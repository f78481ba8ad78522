const recommended = require("@eslint/js").configs.recommended;
const globals = require("globals");

module.exports = [
  { ignores: ["build/"] },
  recommended,
  { files: ["src/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["*.js", "tests/**/*.js", "bench/**/*.js"], languageOptions: { sourceType: "commonjs", globals: { ...globals.node, ...globals.browser } } },
];
