// Spends time in a JIT function that native code calls back.
function hotCompare(a, b) {
  let turns = 0;
  for (let i = 0; i < 2000; i++) turns += (a ^ i) & 3;
  return a - b + (turns < 0 ? 1 : 0);
}

function sortOften() {
  while (process.cpuUsage().user < 700000) Array.from({ length: 500 }, (_, i) => (i * 7919) % 503).sort(hotCompare);
}

sortOften();
