// Spends nearly all its time in main.work, below main.outer.
package main

import "time"

//go:noinline
func work(turns int) (sum int) {
	for i := 0; i < turns; i++ {
		sum += i ^ sum>>3
	}
	return
}

//go:noinline
func outer() (sum int) {
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		sum += work(1000000)
	}
	return
}

func main() {
	println(outer())
}
