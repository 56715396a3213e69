// switches MODE: works on the system stack, in C code or in the runtime.
package main

// __attribute__((noinline)) void c_work(unsigned long turns) {
//	while (turns--) __asm__ volatile("");
// }
import "C"

import (
	"os"
	"runtime"
	"time"
)

//go:noinline
func viaC() {
	for i := 0; i < 100; i++ {
		C.c_work(5000000)
	}
}

//go:noinline
func viaRuntime() {
	buffer := make([]byte, 4096)
	for i := 0; i < 60000; i++ {
		runtime.Stack(buffer, false)
	}
}

// The clock is read on the system stack, where Gosched leaves an old return address.
//
//go:noinline
func viaClock() {
	for i := 0; i < 40000; i++ {
		runtime.Gosched()
		for j := 0; j < 100; j++ {
			time.Now()
		}
	}
}

var kept [][]*int

func collect() {
	for i := 0; i < 1000; i++ {
		kept = append(kept, make([]*int, 10000))
	}
	for i := 0; i < 20; i++ {
		runtime.GC()
	}
}

func main() {
	switch os.Args[1] {
	case "c":
		viaC()
	case "runtime":
		viaRuntime()
	case "clock":
		viaClock()
	case "collect":
		collect()
	}
}
