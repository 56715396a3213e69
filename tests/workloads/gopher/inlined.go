// Spends its time in mix, which is inlined into step, which is inlined into churn. Tests find lines
// by the comments at their ends.
package main

func mix(value uint64) uint64 {
	return value*value/(value|5) + value/(value>>7|3) // hot
}

func step(value uint64) uint64 {
	return mix(value) // call of mix
}

//go:noinline
func churn(value uint64) uint64 {
	for turn := 0; turn < 10000000; turn++ {
		value = step(value) // call of step
	}
	return value
}

func main() {
	churn(1 << 60)
}
