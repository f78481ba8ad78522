// Has Go's runtime write a CPU, a heap and a mutex profile of some work in the standard library.
package main

import (
	"encoding/json"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
)

var kept [][]byte

func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func work(lock *sync.Mutex, done *sync.WaitGroup) {
	for cpuNanoseconds() < 500e6 {
		lock.Lock()
		text, _ := json.Marshal(map[string][]int{"b": make([]int, 2000), "a": {1}})
		json.Unmarshal(text, new(map[string][]float64))
		kept = append(kept, text)
		runtime.Gosched()
		lock.Unlock()
	}
	done.Done()
}

func create(path string) *os.File {
	file, err := os.Create(path)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 4096
	runtime.SetMutexProfileFraction(1)
	pprof.StartCPUProfile(create("cpu.pprof"))
	var lock sync.Mutex
	var done sync.WaitGroup
	done.Add(2)
	go work(&lock, &done)
	go work(&lock, &done)
	done.Wait()
	pprof.StopCPUProfile()
	runtime.GC()
	pprof.Lookup("heap").WriteTo(create("heap.pprof"), 0)
	pprof.Lookup("mutex").WriteTo(create("mutex.pprof"), 0)
}
