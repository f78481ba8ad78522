// Keeps one browser open for browser.py: browser_server.js chromium|firefox EXECUTABLE
// Each line of input is a JSON request, and gets one line of JSON as its answer.
const readline = require("node:readline");
const playwright = require("playwright-core");

/** Only a broken page makes a step wait this long, however loaded the machine is. */
const STEP_TIMEOUT_MS = 100_000;

const LAUNCH_OPTIONS = {
  // speedscope needs WebGL, which SwiftShader provides without a GPU.
  chromium: { args: ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND"] },
  // This channel drives an ordinary Firefox through WebDriver BiDi, instead of Playwright's own build.
  firefox: { channel: "moz-firefox", firefoxUserPrefs: { "network.dns.disabled": true } },
};

async function main([name, executablePath]) {
  const browser = await playwright[name].launch({ executablePath, ...LAUNCH_OPTIONS[name] });
  const context = await browser.newContext();
  context.setDefaultTimeout(STEP_TIMEOUT_MS);
  const tab = await context.newPage();
  // Playwright finds the elements and then evaluates in a second step. If the page has replaced any in between, this finds them again.
  tab.evaluateEach = async (selector, source) => {
    const map = new Function("all", `return all.every((each) => each.isConnected) ? all.map(${source}) : null`);
    return (await tab.locator(selector).evaluateAll(map)) ?? tab.evaluateEach(selector, source);
  };
  const faults = [];
  tab.on("pageerror", (error) => faults.push(error.stack || error.message));
  tab.on("request", (request) => {
    if (!request.isNavigationRequest() && !request.url().startsWith("data:")) faults.push(`request for ${request.url()}`);
  });
  // The content security policy stops a request before it is made, and reports that here.
  tab.on("console", (message) => message.type() === "error" && faults.push(message.text()));

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { path, parameters } = JSON.parse(line);
    const owner = path.slice(0, -1).reduce((object, member) => object[member], tab);
    const answer = {};
    try {
      const value = await owner[path.at(-1)](...parameters);
      // Playwright's own objects, such as the response to `goto`, are of no use to the caller.
      const isPlain = typeof value !== "object" || Array.isArray(value) || value?.constructor === Object;
      answer.value = isPlain ? value : null;
    } catch (error) {
      answer.error = error.message;
    }
    console.log(JSON.stringify({ ...answer, faults: faults.splice(0) }));
  }
  await browser.close();
}

main(process.argv.slice(2));
