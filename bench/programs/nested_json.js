// Parses and prints JSON that is nested 800 deep.
const text = '{"key": [1.5, "text", '.repeat(400) + "0" + "]}".repeat(400);
for (let i = 0; i < 3000; i++) JSON.stringify(JSON.parse(text));
