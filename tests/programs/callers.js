// Each function is called only by the one before it in the alphabet. Without inlining, much of the time is in prologues and epilogues.
function c(x) { return (x * 31 + 7) | 0; }
function b(x) { return c(x) + 1; }
function a(x) { return b(x) + 1; }

let x = 1;
// With an argument, it goes on until a file of that name exists.
do {
    for (let i = 0; i < 4e7; i++)
        x = a(x);
} while (process.argv[2] && !require("fs").existsSync(process.argv[2]));
