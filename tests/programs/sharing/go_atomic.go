// Two atomic counters in a global struct.
package main

import (
	"sync/atomic"
	"time"
)

type Stats struct{ rx, tx int64 }

var stats Stats

func bump(counter *int64) {
	for {
		atomic.AddInt64(counter, 1)
	}
}

func main() {
	go bump(&stats.rx)
	go bump(&stats.tx)
	time.Sleep(time.Second)
}
