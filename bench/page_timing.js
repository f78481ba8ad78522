// Times the profile page in Chromium, and prints milliseconds as JSON: page_timing.js CHROMIUM RUNS PAGE
// Each time lasts until the browser has drawn the frame that shows the result.
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** Runs in the page, straight after it has loaded. */
async function timeSteps() {
  const drawn = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const find = (selector) => document.querySelector(selector);
  const click = (target) => {
    const { left, top } = target.getBoundingClientRect();
    target.dispatchEvent(new MouseEvent("click", { bubbles: true, clientX: left + 5, clientY: top + 5 }));
  };
  const type = (box, text, event) => {
    box.value = text;
    box.dispatchEvent(new Event(event));
  };
  const press = (target, key) => target.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  // The more stacks a box holds, the more work a zoom to it is. This is the lowest one in sight that holds a fifth of them.
  const wideBox = () => [...document.querySelectorAll(".frame:not(.fold)")].findLast((box) => box.offsetWidth > innerWidth / 5);

  await drawn();
  const times = { Open: performance.now() };
  /** A step that has not changed the URL has done nothing, and must not pass for a fast one. */
  async function time(name, prepare) {
    const [step, url] = [prepare(), location.href];
    const start = performance.now();
    step();
    await drawn();
    times[name] = performance.now() - start;
    if (location.href === url) throw new Error(`${name} changed nothing`);
    find("#reset").click();
    await drawn();
  }
  await time("Zoom", (box = wideBox()) => () => click(box));
  await time("Search", () => () => type(find("#search"), "^get|type", "input"));
  await time("Range", () => () => press(find("#axis"), "ArrowUp"));
  await time("Invert", () => () => find("#invert").click());
  await time("Merge", () => {
    find("#functions tbody tr").click();
    return () => find("#merge").click();
  });
  await time("Flame chart", () => () => find("#tab-chart").click());
  return times;
}

async function main([executablePath, runs, path]) {
  const browser = await chromium.launch({ executablePath });
  const results = [];
  for (let run = 0; run < Number(runs); run++) {
    const tab = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
    await tab.goto(pathToFileURL(path).href);
    results.push(await tab.evaluate(timeSteps));
    await tab.close();
  }
  await browser.close();
  console.log(JSON.stringify(results));
}

main(process.argv.slice(2));
