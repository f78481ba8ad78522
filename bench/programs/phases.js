// Runs three phases in a random order for two seconds of CPU time, and prints each one's time as JSON.
const rows = Array.from({ length: 2000 }, (_, id) => ({ id, words: ["left", "right"], third: id / 3 }));

/** @param {number} n @returns {number} */
function fibonacci(n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

const phases = [
    function recursePhase() {
        return fibonacci(28);
    },
    function serialisePhase() {
        return JSON.parse(JSON.stringify(rows)).length;
    },
    function sortPhase() {
        return [1, 2, 3, 4].map((step) => rows.map((row) => (row.id * 7919 * step) % 2003).sort((a, b) => a - b)).length;
    },
];

// The process's CPU time would include the compiler's threads, so this is for a machine with a free CPU.
const spent = Object.fromEntries(phases.map((phase) => [phase.name, 0]));
for (let total = 0; total < 2000; ) {
    const phase = phases[Math.floor(Math.random() * phases.length)];
    const start = performance.now();
    phase();
    const used = performance.now() - start;
    spent[phase.name] += used;
    total += used;
}
console.log(JSON.stringify(spent));
