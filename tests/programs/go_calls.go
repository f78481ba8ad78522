// Spends its time in functions without frames, whose callers a walk of frame pointers would skip, and in inlined code.
// It runs until it is killed. The test looks for the line that is marked below.
package main

var from, to = make([]byte, 512), make([]byte, 512)
var calls, total int

//go:noinline
func tiny() { calls = (calls + 1000003) / (total | 1) }

//go:noinline
func framed() {
	tiny()
	copy(to, from)
}

func inner(sum, i int) int {
	return (sum + 1000003) / (i | 1) / (i | 2) / (i | 4) // line: inner
}

func middle(sum, i int) int {
	return inner(sum, i) + 1
}

//go:noinline
func outer() {
	for i := 0; i < 10; i++ {
		total = middle(total, i)
	}
}

//go:noinline
func driver() {
	for i := 0; i < 10000; i++ {
		for j := 0; j < 8; j++ {
			framed()
		}
		outer()
	}
}

func main() {
	for {
		driver()
	}
}
