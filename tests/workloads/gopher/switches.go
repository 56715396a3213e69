// switches MODE: works on the system stack, in C code or in the runtime.
package main

// __attribute__((noinline)) void c_work(unsigned long turns) {
//	while (turns--) __asm__ volatile("");
// }
import "C"

import (
	"os"
	"runtime"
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

func main() {
	if os.Args[1] == "c" {
		viaC()
	} else {
		viaRuntime()
	}
}
