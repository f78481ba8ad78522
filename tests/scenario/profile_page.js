// Drives the profile page, or speedscope, in Chromium: profile_page.js CHROMIUM SCENARIO FILE...
const assert = require("node:assert");
const { chromium } = require("playwright-core");

async function page(tab, flame, diff, shares) {
  const requests = [];
  tab.on("request", (request) => requests.push(request.url()));
  const text = (selector) => tab.locator(selector).innerText();
  const frame = (name) => tab.locator(".frame", { hasText: name }).first();
  const width = async (name) => (await frame(name).boundingBox()).width;
  await tab.goto(`file://${flame}`);
  assert.match(await text("#health"), /Health: 1,000 samples.*Time not checked/);
  assert.equal(await text("#total"), "1,000 samples");
  assert.equal(await tab.locator("img").count(), 0);
  assert.match(await text("#functions"), /<\/script><img src=x/);

  await frame("emit").click();
  assert.equal(await width("emit"), await width("all"));
  assert.match(await text("#neighbours"), /Callers of emit[^]*40.00%\s+main[^]*Callees[^]*30.00%\s+scan/);
  await tab.keyboard.press("Escape");
  assert.ok((await width("emit")) < (await width("all")) / 2);

  await tab.keyboard.press("/");
  await tab.keyboard.type("SCAN");
  assert.equal(await text("#matched"), "80.00% match");
  assert.equal(await tab.locator(".frame.match").count(), 2);
  await tab.click("#reset");

  await tab.click("#invert");
  await tab.focus("#flame");
  await tab.keyboard.press("ArrowDown");
  assert.match(await text("#status"), /80.00% \(800\)\s+scan/);
  await tab.click("#invert");

  const box = await tab.locator("#timeline").boundingBox();
  await tab.mouse.move(box.x + 2, box.y + 30);
  await tab.mouse.down();
  await tab.mouse.move(box.x + box.width * 0.4, box.y + 30);
  await tab.mouse.up();
  assert.match(await text("#total"), /^(39|40)\d samples from/);
  assert.doesNotMatch(await text("#functions"), /emit/);
  await tab.click("#reset");

  await tab.selectOption("#thread", { label: "app 77" });
  await tab.getByRole("button", { name: "Total" }).first().click();
  assert.match(await text("#functions tbody tr >> nth=0"), /100.00%/);
  await tab.emulateMedia({ colorScheme: "dark" });
  assert.equal(await tab.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(20, 23, 28)");
  assert.deepEqual(requests, [`file://${flame}`]);

  await tab.goto(`file://${diff}`);
  await frame("parse").hover();
  assert.match(await text("#status"), /-59.10% of the earlier total/);
  await tab.goto(`file://${shares}`);
  await frame("parse").hover();
  assert.match(await text("#status"), /\+40.00% against before/);
}

async function speedscope(tab, profile) {
  await tab.goto(`file://${require.resolve("speedscope/dist/release/index.html")}`);
  await tab.setInputFiles("input[type=file]", profile);
  await tab.getByText("Sandwich").click();
  assert.match(await tab.locator("tr", { hasText: "scan" }).innerText(), /800 \(80%\)\s+800 \(80%\)/);
}

async function main([executablePath, scenario, ...files]) {
  const browser = await chromium.launch({ executablePath, args: ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND"] });
  try {
    const tab = await browser.newPage();
    tab.on("pageerror", (error) => scenario === "page" && assert.fail(error));
    await { page, speedscope }[scenario](tab, ...files);
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2));
