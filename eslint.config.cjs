const [js, globals] = [require("@eslint/js"), require("globals")];

module.exports = [{ ...js.configs.recommended, files: ["src/review/page/*.js"], languageOptions: { globals: globals.browser } }];
